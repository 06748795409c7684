-- Reads a consistent snapshot of a run.
-- Arguments: run; run_fields, the hash fields to read of its root; and task_fields, to read those of each task too.
-- With after and count, it also returns that part of the run's log.
-- Requires: core/lua/lib/views.lua
if get(a.run, 'run') ~= a.run then return nil end
local view = view_of(a.run, a.run_fields, a.task_fields)
return {view, a.after and call('LRANGE', P .. 'log:' .. a.run, a.after, a.after + a.count - 1) or {}}
