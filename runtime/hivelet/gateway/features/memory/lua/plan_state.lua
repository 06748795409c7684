-- Reads the plan of a task or of its nearest ancestor that has one. Returns the ids of the plan's tasks, and the state
-- of each one that has started.
-- Arguments: task.
-- Requires: core/lua/lib/task_fields.lua
local owner = a.task
while owner and call('EXISTS', P .. 'plan:' .. owner) == 0 do owner = get(owner, 'parent') end
if not owner then return nil end
local started = {}
for _, id in ipairs(call('LRANGE', P .. 'tasks:' .. get(owner, 'run'), 0, -1)) do
  local parent, planned = get(id, 'parent', 'planned')
  if parent == owner and planned then started[#started + 1] = {planned, get(id, 'name', 'state', 'outcome', 'tainted')} end
end
return {call('HKEYS', P .. 'plan:' .. owner), started}
