-- Writes a whole journal entry, with all that it changes. The first write at a key wins, and is returned.
-- Arguments: task, fence, worker, key, header, outcome; and perhaps
--   changed, failed      path -> file, and whether the step that changed them failed
--   plan, callers_plan   plan task id -> plan task, and whether the run's caller wrote it
--   progress             text for the run's log
--   taints               whether the outcome comes from something tainted
--   route                where a swarm sent its request
--   choice, detour       its ranking of models, or why it left the first
--   notes                what the task went without
--   of, outcomes         the key of a model call, and dimension -> whether its reply was right
--   turn                 a turn that is now whole, and goes to its thread
if not holds(a.task, a.fence, a.worker) then return 'stale' end
local known = call('HGET', P .. 'answers:' .. a.task, a.key)
if known then return {known} end
audit()
if not remember(a.task, a.key, a.header, a.outcome) then return 'stale' end
for path, file in pairs(a.changed or {}) do
  if a.failed then
    call('HSETNX', P .. 'undo:' .. a.task, path, call('HGET', P .. 'workspace:' .. a.task, path) or '')
  else
    call('HDEL', P .. 'undo:' .. a.task, path)
  end
  call('HSET', P .. 'workspace:' .. a.task, path, file)
end
if a.plan then
  for id, planned in pairs(a.plan) do call('HSET', P .. 'plan:' .. a.task, id, planned) end
  call('HSET', task(a.task), 'callers_plan', a.callers_plan and 1 or 0)
  if get(a.task, 'tainted') then call('HSET', task(a.task), 'plan_tainted', 1) end
end
if a.progress then tell(a.task, a.task, 'progress', a.progress) end
if a.taints then call('HSET', task(a.task), 'tainted', 1) end
if a.route then call('HSET', task(a.task), 'route', a.route) end
if a.choice then call('HSET', task(a.task), 'choice', a.choice, 'detours', '') end
if a.detour then detour(a.task, a.detour) end
for _, each in ipairs(a.notes or {}) do note(a.task, each) end
for dimension, right in pairs(a.outcomes or {}) do observe(a.task, a.of, dimension, right) end
if a.turn then end_thread_turn(a.task, a.turn) end
rouse(a.task, a.key)
return 'ok'
