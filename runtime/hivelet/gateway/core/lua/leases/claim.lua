-- Leases the oldest queued tasks of a seat. A zombie gets one attempt, ever, and gets it again if it asks again.
-- Arguments: seat, worker, lease_ms, most, build, and either zombie or perhaps pod; for an agent's code perhaps code,
-- its version, and old, if the worker is there only for the tasks that need that version.
-- Requires: core/lua/lib/tasks.lua

-- With `checks`, another version of the code wrote the journal, and the worker is to find out whether it fits its own.
local function lease(id, checks)
  call('ZADD', P .. 'leases', now + a.lease_ms, id)
  local fence, run, task_config, task_input, deadline, build = get(id, 'fence', 'run', 'brief', 'job', 'deadline', 'version')
  if checks then
    -- Until migrate.lua says otherwise. So a check that is given up, or that kills the worker, is not made again.
    call('HSET', task(id), 'misfit', a.code)
  elseif build ~= a.build then
    call('HSET', task(id), 'version', a.build)
    if tonumber(fence) > 1 then call('HSET', task(id), 'upgraded', 1) end
  end
  if a.code and not checks then set_code(id, a.code) end
  if a.zombie then
    -- A day longer than the attempt can last, which outlives the pod and its token.
    call('SET', P .. 'zombie:' .. a.zombie, id .. ' ' .. fence, 'PX', math.max(deadline - clock(run), 0) + 86400000)
  end
  local earlier = false
  if call('EXISTS', P .. 'earlier:' .. run) == 1 then
    local path = ''
    each_ancestor(id, function(each) path = (each == run and '' or '/' .. (get(each, 'key') or '-')) .. path end)
    earlier = call('HGET', P .. 'earlier:' .. run, path)
  end
  local unfinished = checks and {get(id, 'entered') or '{}', call('HGETALL', P .. 'approvals:' .. id),
    call('HKEYS', P .. 'asking:' .. id)}
  return {id, run, earlier, fence, task_config, task_input, (get(run, 'inputs')), call('HGETALL', P .. 'workspace:' .. id),
    call('HGETALL', P .. 'headers:' .. id), call('HGETALL', P .. 'answers:' .. id), (get(id, 'upgraded')),
    unfinished or false}
end

-- Whether a suspect may start on this worker. It joins only suspects whose own trial has passed with no death.
-- After one more death that leaves the cause open, it joins none.
local function has_room_for_suspect(deaths)
  for _, id in ipairs(call('ZRANGE', P .. 'leases', 0, -1)) do
    local worker, own = get(id, 'worker', 'deaths')
    if worker == a.worker and (deaths >= ATTEMPTS or tonumber(own or 0) < ATTEMPTS - 1) then return false end
  end
  return true
end

-- A trial ends when the suspect makes progress, or has lasted longer than it did before.
local function begin_trial(id, deaths)
  local ms = deaths >= ATTEMPTS and WAIT_SECONDS * 1000 or (get(id, 'lasted') or 0) + 1000
  call('HSET', task(id), 'trial', 1)
  call('SET', P .. 'trial:' .. a.worker, id, 'PX', digits(ms))
end

if a.zombie then
  local id, was_bound = bound_to(a.pool, a.zombie)
  if was_bound then return id and {lease(id)} or 'stale' end
end
if call('EXISTS', P .. 'retired:' .. (a.pod or ''), P .. 'trial:' .. a.worker) > 0 then return {} end

local own = a.code and a.pool .. '@' .. a.code
local function first_queued()
  local id = own and call('ZRANGE', P .. 'queue:' .. own, 0, 0)[1]
  return id or (not a.old and call('ZRANGE', P .. 'queue:' .. a.pool, 0, 0)[1])
end

local LOOKS, found, bytes = 1000, {}, 0
for _ = 1, LOOKS do
  local id = first_queued()
  if not id then break end
  local code, misfit, deaths, journal_bytes = get(id, 'code', 'misfit', 'deaths', 'journal_bytes')
  local theirs = own and code and code ~= a.code and a.pool .. '@' .. code
  local checks = theirs and call('HEXISTS', P .. 'versions', theirs) == 1
  deaths = a.zombie and 0 or tonumber(deaths or 0)
  local suspect = deaths >= ATTEMPTS - 1
  -- In a rollout, a worker that is about to go must not take a task back from the current version.
  if checks and (misfit == a.code or code == call('HGET', P .. 'versions:current', a.pool)) then
    change_queue(id, theirs)
  elseif suspect and not has_room_for_suspect(deaths) then
    break
  else
    call('HSET', task(id), 'worker', a.worker, 'pod', a.pod or a.zombie or '', 'since', now_us + #found)
    call('HSET', P .. 'served', queue_of(id), now)
    local fence = call('HINCRBY', task(id), 'fence', 1)
    move(id, 'running')
    if fence == 1 then
      call('HSET', task(id), 'started', now_us)
      start_budget(id)
    end
    if suspect then begin_trial(id, deaths) end
    found[#found + 1] = lease(id, checks)
    -- The reply is built and sent in one piece, so large tasks go one at a time.
    bytes = bytes + call('HSTRLEN', task(id), 'job') + (journal_bytes or 0)
    if suspect or a.zombie or #found == a.most or bytes > 1048576 then break end
  end
end
return found
