-- Leases the oldest queued tasks of a seat. A zombie gets one attempt, ever, and gets it again if it asks again.
-- Arguments: seat, worker, lease_ms, most, version, and either zombie or perhaps pod.
local function lease(id)
  call('ZADD', P .. 'leases', now + a.lease_ms, id)
  local fence, run, brief, job, deadline, version = get(id, 'fence', 'run', 'brief', 'job', 'deadline', 'version')
  if version ~= a.version then
    call('HSET', task(id), 'version', a.version)
    if tonumber(fence) > 1 then call('HSET', task(id), 'upgraded', 1) end
  end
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
    call('HGETALL', P .. 'headers:' .. id), call('HGETALL', P .. 'answers:' .. id), (get(id, 'upgraded'))}
end

if a.zombie then
  local id, was_bound = bound_to(a.seat, a.zombie)
  if was_bound then return id and {lease(id)} or 'stale' end
end
if a.pod and call('EXISTS', P .. 'retired:' .. a.pod) == 1 then return {} end
local leased, bytes = {}, 0
for index, id in ipairs(call('ZRANGE', P .. 'queue:' .. a.seat, 0, a.zombie and 0 or a.most - 1)) do
  call('HINCRBY', task(id), 'fence', 1)
  call('HSET', task(id), 'worker', a.worker, 'pod', a.pod or a.zombie or '')
  call('HSETNX', task(id), 'started', now_us)
  move(id, 'running')
  leased[index] = lease(id)
  -- The reply is built and sent in one piece, so large tasks go one at a time.
  bytes = bytes + call('HSTRLEN', task(id), 'job') + tonumber(call('HGET', task(id), 'journal_bytes') or 0)
  if bytes > 1048576 then break end
end
return leased
