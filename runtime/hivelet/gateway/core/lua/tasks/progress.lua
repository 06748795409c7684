-- Journals a task's progress, and adds it to the run's log.
-- Arguments: those of `record`; text; and optionally route, which says where a swarm sent its request.
-- Requires: core/lua/lib/record.lua
return record(function()
  emit(a.task, a.task, 'progress', a.text)
  if a.route then call('HSET', task(a.task), 'route', a.route) end
end)
