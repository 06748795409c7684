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

-- Calls `visit` on the key of each budget that a task's model calls count against. If `id` is '', that is only
-- the day's budget.
local function each_budget(id, day, visit)
  each_ancestor(id ~= '' and id, function(each) visit(task(each)) end)
  visit(P .. 'day:' .. day)
end

-- Replaces a reservation with what was used. If that is not known, the whole reservation is charged.
local function settle(reservation, tokens, usd)
  local key = P .. 'reserved:' .. reservation
  local id, day, held_tokens, held_usd = unpack(call('HMGET', key, 'task', 'day', 'tokens', 'usd'))
  if not id then return end
  each_budget(id, day, function(account)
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
