-- Journals a task's progress, and adds it to the run's log.
-- Arguments: those of `record`; text; and optionally route, which says where a swarm sent its request. Without an
-- outcome, it only logs the progress.
-- Requires: core/lua/lib/record.lua
local function report()
  emit_progress(a.task, a.text)
  if a.route then call('HSET', task(a.task), 'route', a.route) end
end
if a.outcome then return record(report) end
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
report()
