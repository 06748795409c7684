-- Leases the oldest queued task of a seat. A zombie gets one attempt, ever, and gets it again if it asks again.
-- Arguments: seat, worker, lease_ms, and either zombie or perhaps pod.
local id, was_bound
if a.zombie then
  id, was_bound = bound_to(a.seat, a.zombie)
  if was_bound and not id then return 'stale' end
end
if not id then
  if a.pod and call('EXISTS', P .. 'retired:' .. a.pod) == 1 then return nil end
  id = call('ZRANGE', P .. 'queue:' .. a.seat, 0, 0)[1]
  if not id then return nil end
  call('HINCRBY', task(id), 'fence', 1)
  call('HSET', task(id), 'worker', a.worker, 'pod', a.pod or a.zombie or '')
  call('HSETNX', task(id), 'started', now_us)
  move(id, 'running')
end
call('ZADD', P .. 'leases', now + a.lease_ms, id)
local fence, run, brief, job, deadline = get(id, 'fence', 'run', 'brief', 'job', 'deadline')
if a.zombie then
  -- A day longer than the attempt can last, which outlives the pod and its token.
  call('SET', P .. 'zombie:' .. a.zombie, id .. ' ' .. fence, 'PX', math.max(deadline - clock(run), 0) + 86400000)
end
local earlier = false
if call('EXISTS', P .. 'earlier:' .. run) == 1 then
  local path = ''
  upward(id, function(each) path = (each == run and '' or '/' .. (get(each, 'key') or '-')) .. path end)
  earlier = call('HGET', P .. 'earlier:' .. run, path)
end
return {id, run, earlier, fence, brief, job, (get(run, 'inputs')), call('HGETALL', P .. 'workspace:' .. id),
  call('HGETALL', P .. 'headers:' .. id), call('HGETALL', P .. 'answers:' .. id)}
