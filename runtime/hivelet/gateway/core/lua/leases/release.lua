-- Takes back a task whose code its worker has stopped. If a cancel is pending, this confirms it. Otherwise the task is
-- queued again, and no worker death is counted against it.
-- Arguments: task, fence, worker, and optionally entered, as for park.lua.
-- Requires: core/lua/lib/tasks.lua
local has_lease, ending = leased(a.task, a.fence, a.worker)
if not has_lease then return 'stale' end
if a.entered then call('HSET', task(a.task), 'entered', a.entered) end
local pinned, misfit = get(a.task, 'queue', 'misfit')
-- Parking takes a task out of its version's own queue, so that the current version can check it.
if pinned and not misfit and not ending then move(a.task, 'parked') end
if ending then confirm_cancel(a.task) else move(a.task, 'queued', get(a.task, 'since')) end
return 'ok'
