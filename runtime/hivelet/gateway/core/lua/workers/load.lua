-- Returns each agent's number of queued and running tasks, and the milliseconds since it last had demand.
-- Arguments: agents (or AGENT@CODE, for an old version), and wake, to record demand for them now.
local found = {}
for index, agent in ipairs(a.agents) do
  if a.wake then
    call('HSET', P .. 'used', agent, now)
    signal('demand:' .. agent)
  end
  local current = call('HGET', P .. 'versions:current', agent)
  local tasks = (call('HGET', P .. 'load', agent) or 0) + (current and call('HGET', P .. 'load', agent .. '@' .. current) or 0)
  found[index] = {tasks, now - (call('HGET', P .. 'used', agent) or 0)}
end
return found
