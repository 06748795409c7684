-- A worker has stopped a task's code. The task is canceled, if that was asked. Else it is queued, with no death counted.
-- Arguments: task, fence, worker, and perhaps entered, as for park.lua.
-- Requires: core/lua/lib/tasks.lua
local has_lease, ending = leased(a.task, a.fence, a.worker)
if not has_lease then return 'stale' end
if a.entered then call('HSET', task(a.task), 'entered', a.entered) end
if ending then confirm_cancel(a.task) else move(a.task, 'queued', get(a.task, 'since')) end
return 'ok'
