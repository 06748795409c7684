-- Stores the audit record of a decision that does not end an effect, such as allowing a tool that the worker runs
-- itself, or denying one of several models.
-- Arguments: task, fence, worker, key.
-- Requires: core/lua/lib/task_fields.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
audit()
return 'ok'
