-- Moves a task to its worker's version of the code, which has replayed its journal.
-- Arguments: task, fence, worker, code, build.
-- Requires: core/lua/lib/states.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
set_code(a.task, a.code)
call('HSET', task(a.task), 'version', a.build, 'upgraded', 1)
call('HDEL', task(a.task), 'misfit')
return 'ok'
