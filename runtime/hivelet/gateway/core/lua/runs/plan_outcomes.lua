-- Returns the name, the id and the outcome of each task of a run's plan. The outcome is left out if the task has not
-- completed, or if it would take the total over `bytes`.
-- Arguments: run, bytes.
-- Requires: core/lua/lib/task_fields.lua
local found, room = {}, a.bytes
for _, id in ipairs(call('LRANGE', P .. 'tasks:' .. a.run, 1, -1)) do
  local parent, planned, name, state = get(id, 'parent', 'planned', 'name', 'state')
  if parent == a.run and planned then
    local size = call('HSTRLEN', task(id), 'outcome')
    local fits = state == 'completed' and size <= room
    room = room - (fits and size or 0)
    found[#found + 1] = {name, planned, fits and get(id, 'outcome')}
  end
end
return found
