-- Records a call that the gateway made. It takes no lease: the call counts even if the worker has died.
-- Arguments: task, key, header, outcome, and perhaps taints; for a model's reply, its profile as model, and
--   id, sums   what the model is known by, and what this call adds to that
--   detour     why it was not the first choice
--   notes      what its prompt went without
end_call(a.task, a.key)
local state, ending = get(a.task, 'state', 'ending')
if not state or ENDED[state] or ending then return 'stale' end
local known = call('HGET', P .. 'answers:' .. a.task, a.key)
if known then return {known} end
if a.model then call('HSET', task(a.task), 'model', a.model) end
if a.sums then
  learn('calls', a.id, a.sums)
  call('HSET', P .. 'replies:' .. a.task, a.key, a.id)
end
if a.detour then detour(a.task, a.detour) end
for _, each in ipairs(a.notes or {}) do note(a.task, each) end
if a.taints then call('HSET', task(a.task), 'tainted', 1) end
if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 0 and not remember(a.task, a.key, a.header) then
  return 'stale'
end
answer(a.task, a.key, a.outcome)
return 'ok'
