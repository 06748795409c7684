-- Takes a task off its worker, unless an answer that it waits for has arrived.
-- Arguments: task, fence, worker, waiting (journal keys), entered (the steps that it is inside of), idle_ms.
-- Requires: core/lua/lib/waits.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
if not awaits(a.task, a.waiting) then return 'answered' end
give_back_time(a.task, a.idle_ms)
call('HSET', task(a.task), 'deaths', 0, 'entered', a.entered)
move(a.task, 'parked')
return 'ok'
