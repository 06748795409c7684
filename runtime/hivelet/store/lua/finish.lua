-- Ends a task for its worker.
-- Arguments: task, fence, worker, state, outcome; and perhaps reply, its result as a message.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
finish(a.task, a.state, a.outcome, a.reply)
return 'ok'
