-- Takes a task off its worker, unless an answer that it waits for has arrived.
-- Arguments: task, fence, worker, waiting (journal keys), entered (the steps that it is inside of), idle_ms.
-- Requires: core/lua/lib/waits.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
if not awaits(a.task, a.waiting) then return 'answered' end
-- A task that lives for many wakes would otherwise use up its time by lingering before each park.
local run, since, idle = get(a.task, 'run', 'since', 'idle')
if not idle and get(run, 'open') == '1' then
  call('HINCRBY', task(run), 'stopped', math.max(math.min(a.idle_ms, now - math.ceil((since or now_us) / 1000)), 0))
end
call('HSET', task(a.task), 'deaths', 0, 'entered', a.entered)
move(a.task, 'parked')
return 'ok'
