-- Stores a decision that ends no effect: a yes to a tool that the worker runs itself, or a no to one of several models.
-- Arguments: task, fence, worker, key.
-- Requires: core/lua/lib/task_fields.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
audit()
return 'ok'
