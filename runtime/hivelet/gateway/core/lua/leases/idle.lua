-- Records whether a task that stays on its worker is only waiting. Returns whether it counts as idle.
-- Arguments: task, fence, worker, waiting (journal keys, or none if it is working), idle_ms.
-- Requires: core/lua/lib/waits.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
give_back_time(a.task, a.idle_ms)
local idle = awaits(a.task, a.waiting)
set_idle(a.task, idle)
return idle and 1 or 0
