-- Marks a task as having read untrusted text.
-- Arguments: task, fence, worker.
-- Requires: core/lua/lib/task_fields.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
call('HSET', task(a.task), 'tainted', 1)
