-- Gives each agent's queued and running tasks, and the ms since it was last wanted.
-- Arguments: agents, and wake to note that they are wanted now.
local found = {}
for index, agent in ipairs(a.agents) do
  if a.wake then
    call('HSET', P .. 'used', agent, now)
    signal('demand:' .. agent)
  end
  found[index] = {tonumber(call('HGET', P .. 'load', agent) or 0), now - (call('HGET', P .. 'used', agent) or 0)}
end
return found
