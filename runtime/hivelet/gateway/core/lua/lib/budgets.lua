-- Adds up and settles what tasks have spent.
-- Requires: core/lua/lib/task_fields.lua

-- Returns how much of 'tasks', 'tokens' or 'usd' a task has left. Dollars are counted in billionths.
local function left_of(what, id)
  local left = math.huge
  each_ancestor(id, function(each)
    local limit, used = get(each, what .. '_limit', what)
    if limit then left = math.min(left, limit - (used or 0)) end
  end)
  return left
end

local DAY_MS = 86400000

-- Calls `visit` on the key of each budget that a task's model calls count against, and on its period if it is one of
-- the namespace's. If `id` is '', there are only those.
local function each_budget(id, day, month, visit)
  each_ancestor(id ~= '' and id, function(each) visit(task(each)) end)
  visit(P .. 'day:' .. day, 'day')
  if month then visit(P .. 'month:' .. month, 'month') end
end

-- Adds a call to a row of sums. The row holds calls, tokens and dollars, and then the same three for the calls whose
-- use the provider never reported. `first` is the place of the three to add to.
local function with_call(row, first, tokens, usd)
  local sums = {}
  for sum in (row or '0 0 0 0 0 0'):gmatch('%d+') do sums[#sums + 1] = sum end
  for offset, amount in ipairs({1, tokens, usd}) do
    sums[first + offset - 1] = digits(sums[first + offset - 1] + amount)
  end
  return table.concat(sums, ' ')
end

-- Adds a call to what a task itself has spent on a model.
local function add_to_task(id, model, first, tokens, usd)
  if call('EXISTS', task(id)) == 0 then return end
  local rows = cjson.decode(get(id, 'spend') or '{}')
  rows[model] = with_call(rows[model], first, tokens, usd)
  call('HSET', task(id), 'spend', cjson.encode(rows))
  if first == 1 then return end
  each_ancestor(id, function(each)
    call('HINCRBY', task(each), 'unconfirmed_tokens', tokens)
    call('HINCRBY', task(each), 'unconfirmed_usd', usd)
  end)
end

local function add_to_ledger(day, row, first, tokens, usd)
  local key = P .. 'spend:' .. day
  call('HSET', key, row, with_call(call('HGET', key, row), first, tokens, usd))
  local expiry = digits((day + LEDGER_DAYS) * DAY_MS)
  if call('PEXPIREAT', key, expiry, 'NX') == 1 then
    call('ZADD', P .. 'spend:days', day, day)
    call('ZREMRANGEBYSCORE', P .. 'spend:days', '-inf', day - LEDGER_DAYS)
    call('PEXPIRE', P .. 'spend:days', digits(LEDGER_DAYS * DAY_MS))
  end
end

-- Replaces a reservation with what was used. If that is not known, the whole reservation is charged. `ending`
-- is the JSON of how the attempt ended, for the task's trace.
local function settle(reservation, tokens, usd, ending)
  local key = P .. 'reserved:' .. reservation
  local id, day, month, row, held_tokens, held_usd =
    unpack(call('HMGET', key, 'task', 'day', 'month', 'row', 'tokens', 'usd'))
  if not id then return end
  local first, charged_tokens, charged_usd = tokens and 1 or 4, tokens or held_tokens, usd or held_usd
  if row and tokens ~= 0 then
    add_to_ledger(day, row, first, charged_tokens, charged_usd)
    add_to_task(id, cjson.decode(row)[3], first, charged_tokens, charged_usd)
  end
  if call('HEXISTS', P .. 'trace:' .. id, 'try ' .. reservation) == 1 then
    call('HSET', P .. 'trace:' .. id, 'used ' .. reservation,
      string.format('%d %d %d %d %s', now_us, charged_tokens, charged_usd, tokens and 1 or 0, ending or '{}'))
  end
  each_budget(id, day, month, function(account)
    if call('EXISTS', account) == 0 then return end
    for what, amounts in pairs({tokens = {held_tokens, tokens}, usd = {held_usd, usd}}) do
      call('HINCRBY', account, what .. '_held', 0 - amounts[1])
      call('HINCRBY', account, what, amounts[2] or amounts[1])
    end
  end)
  call('DEL', key)
  call('ZREM', P .. 'reservations', reservation)
  signal('settled')
end
