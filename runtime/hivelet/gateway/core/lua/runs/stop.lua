-- Cancels or fails one task, or every unfinished task of a pool. It does the same to the handlers of the events that
-- those tasks or their descendants published.
-- Arguments: task or pool, state, outcome.
-- Requires: core/lua/lib/tasks.lua
local function stop(id)
  local state, ending = get(id, 'state', 'ending')
  if not (ENDED[state] or ending) then audit() end
  if a.state == 'canceled' then return cancel(id, a.outcome) end
  revoke(id)
  finish(id, a.state, a.outcome)
end

for _, id in ipairs(a.task and {a.task} or call('SMEMBERS', P .. 'open:' .. a.pool)) do
  local run = get(id, 'run')
  if run then
    stop(id)
    for _, handler in ipairs(call('SMEMBERS', P .. 'detached:' .. run)) do
      if is_within(handler, id) then stop(handler) end
    end
  end
end
