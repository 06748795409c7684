-- Queues a task again, and counts no death against it.
-- Arguments: task, fence, worker.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
move(a.task, 'queued')
return 'ok'
