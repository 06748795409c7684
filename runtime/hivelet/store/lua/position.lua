-- Reads what a decision about a task's next effect needs.
-- Arguments: task, fence, worker, key.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
local run, brief, deadline = get(a.task, 'run', 'brief', 'deadline')
return {run, brief, tasks_left(a.task), deadline - clock(run),
  call('HGET', P .. 'headers:' .. a.task, a.key), call('HGET', P .. 'answers:' .. a.task, a.key)}
