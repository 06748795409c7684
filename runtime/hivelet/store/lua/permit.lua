-- Stores a yes to a tool that the worker runs itself.
-- Arguments: task, fence, worker, key.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
audit()
return 'ok'
