-- Records one attempt to deliver a push notification. The notification is due again if the attempt failed, or if the
-- run has changed since it was read.
-- Arguments: run, id, changes, done, tries (the most attempts to make).
-- Requires: core/lua/lib/task_fields.lua
local member, counts = a.run .. ' ' .. a.id, P .. 'tries:' .. a.run
local tries = a.done and 0 or call('HINCRBY', counts, a.id, 1)
if tries > 0 and tries < a.tries then
  local left = call('PTTL', task(a.run))
  if left ~= -1 then call('PEXPIRE', counts, math.max(left, 1)) end
  return schedule('pushes', now + 2 ^ (tries - 1) * 1000, member)
end
call('HDEL', counts, a.id)
if tonumber(get(a.run, 'changes') or a.changes) ~= a.changes then return schedule('pushes', now, member) end
call('ZREM', P .. 'pushes', member)
