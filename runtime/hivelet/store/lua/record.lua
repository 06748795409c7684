-- Writes a whole journal entry, with all that it changes. The first write at a key wins, and is returned.
-- Arguments: task, key, header, outcome; and perhaps
--   fence, worker        left out by the gateway for a call that it made itself, which counts even if the worker died
--   changed              path -> file
--   plan, callers_plan   plan task id -> plan task, and whether the run's caller wrote it
--   progress             text for the event log
--   model, tokens, usd   what a model call used
local state, run = get(a.task, 'state', 'run')
if not state or (a.fence and not holds(a.task, a.fence, a.worker)) then return 'stale' end
local known = call('HGET', P .. 'answers:' .. a.task, a.key)
if a.model and known ~= a.outcome then
  call('HSET', task(a.task), 'model', a.model)
  call('HINCRBY', task(run), 'tokens', a.tokens)
  call('HINCRBYFLOAT', task(run), 'usd', a.usd)
end
if known then return {known} end
if ENDED[state] or not remember(a.task, a.key, a.header, a.outcome) then return 'stale' end
for path, file in pairs(a.changed or {}) do call('HSET', P .. 'workspace:' .. a.task, path, file) end
if a.plan then
  for id, planned in pairs(a.plan) do call('HSET', P .. 'plan:' .. a.task, id, planned) end
  call('HSET', task(a.task), 'callers_plan', a.callers_plan and 1 or 0)
end
if a.progress then log(run, a.task, 'progress', a.progress) end
return 'ok'
