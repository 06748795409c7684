-- Reserves the most that one attempt at a model call can use, in the budgets of its task, each ancestor, the day and
-- the month.
-- Arguments: task, fence, worker, key, id, ms, tokens, day, month, row (of the ledger), and optionally usd (absent if
-- the model has no price), day_tokens, day_usd and month_usd. For a task's trace: attempt, and the names of the
-- contents that are in ARGV[2..]. With draft_owner, it begins a draft, and also returns its number and the length of
-- the run's log.
-- Requires: core/lua/lib/budgets.lua
-- Requires: core/lua/lib/drafts.lua
local function reserved(draft)
  return {'ok', draft and {tonumber(draft), call('LLEN', P .. 'log:' .. get(a.task, 'run'))} or nil}
end
if call('EXISTS', P .. 'reserved:' .. a.id) == 1 then return reserved(call('HGET', P .. 'reserved:' .. a.id, 'draft')) end
if a.task ~= '' and not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local refusal, busy
each_budget(a.task, a.day, a.month, function(account, period)
  for _, what in ipairs({'usd', 'tokens'}) do
    local pool, limit, used, held = unpack(call('HMGET', account, 'seat', what .. '_limit', what, what .. '_held'))
    if period then limit = a[period .. '_' .. what] end
    local left = limit and limit - (used or 0)
    if left and not a[what] then
      refusal = {'unpriced', what, pool or '', period or '', left}
    elseif left and a[what] > left then
      refusal = refusal or {'over', what, pool or '', period or '', left}
    elseif left and a[what] > left - (held or 0) then
      busy = {'busy'}
    end
  end
end)
if refusal or busy then return refusal or busy end
audit()
each_budget(a.task, a.day, a.month, function(account)
  call('HINCRBY', account, 'tokens_held', a.tokens)
  call('HINCRBY', account, 'usd_held', a.usd or 0)
end)
call('PEXPIRE', P .. 'day:' .. a.day, 2 * DAY_MS, 'NX')
call('PEXPIRE', P .. 'month:' .. a.month, digits(33 * DAY_MS), 'NX')
call('HSET', P .. 'reserved:' .. a.id, 'task', a.task, 'day', a.day, 'month', a.month, 'row', a.row,
  'tokens', a.tokens, 'usd', a.usd or 0)
schedule('reservations', now + a.ms, a.id)
if a.task ~= '' then
  call('HSET', P .. 'trace:' .. a.task, 'try ' .. a.id, digits(now_us) .. ' ' .. a.attempt)
  for index, name in ipairs(a.names) do keep_content(a.task, name, ARGV[index + 1]) end
end
local draft = a.draft_owner and begin_draft(a.draft_owner)
if draft then call('HSET', P .. 'reserved:' .. a.id, 'draft', draft) end
return reserved(draft)
