-- Leases the oldest queued tasks of a pool. A zombie only ever gets one attempt, and asking again returns the same one.
-- Arguments: pool, worker, lease_ms, most, build, and either zombie or optionally pod. An agent's worker may also pass
-- code, which is its version, and old, if it runs only the tasks that need that version.
-- A zombie with `sandbox` gets one call of its sandbox after another.
-- Returns the assignments, and the time if no task is left in the worker's queues.
-- Requires: core/lua/lib/retries.lua
-- Requires: core/lua/lib/sandboxes.lua

-- Leases a task, and returns its assignment. `needs_check` means that another version of the code wrote the journal,
-- so the worker must first check that its own code can replay it.
local function lease(id, needs_check)
  schedule('leases', now + a.lease_ms, id)
  local fence, run, task_config, task_input, deadline, build = get(id, 'fence', 'run', 'brief', 'job', 'deadline', 'version')
  if needs_check then
    -- This version counts as incompatible until migrate.lua clears the mark, so that a check which is abandoned, or
    -- which kills the worker, is not repeated.
    call('HSET', task(id), 'misfit', a.code)
  elseif build ~= a.build then
    call('HSET', task(id), 'version', a.build)
    if tonumber(fence) > 1 then call('HSET', task(id), 'upgraded', 1) end
  end
  if a.code and not needs_check then set_code(id, a.code) end
  if a.zombie and not a.sandbox then
    -- The binding lasts a day longer than the attempt can, so that it outlives the pod and its token.
    call('SET', P .. 'zombie:' .. a.zombie, id .. ' ' .. fence, 'PX', math.max(deadline - clock(run), 0) + 86400000)
  end
  local retry = false
  if call('EXISTS', P .. 'earlier:' .. run) == 1 then
    local path, has_calls = earlier_path(id), call('EXISTS', P .. 'reuse:' .. run)
    if has_calls == 1 then call('HSET', P .. 'reuse:' .. run, 'task ' .. path, id) end
    local carried = call('HGET', P .. 'earlier:' .. run, path)
    if carried and fence == '1' then take_over_events(id, carried) end
    retry = {carried, call('HGETALL', P .. 'matches:' .. id), get(id, 'unmatched_calls'), has_calls}
  end
  local unfinished = needs_check and {get(id, 'entered') or '{}', call('HGETALL', P .. 'approvals:' .. id),
    call('HKEYS', P .. 'asking:' .. id)}
  if id == run then take_kept_files(run) end
  local files = a.sandbox and {'{}', call('HGET', P .. get(id, 'sandbox'), 'unreported ' .. a.pool)}
    or {get(run, 'inputs', 'earlier_files')}
  return {id, run, retry, fence, task_config, task_input, files, call('HGETALL', P .. 'workspace:' .. id),
    call('HGETALL', P .. 'headers:' .. id), call('HGETALL', P .. 'answers:' .. id), (get(id, 'upgraded')),
    unfinished or false}
end

-- Returns whether a suspect (a task that may have killed its workers) may start on this worker. It may share the worker
-- only with other suspects whose trial has passed. After one more death whose cause is unclear, it must run alone.
local function has_room_for_suspect(deaths)
  for _, id in ipairs(call('ZRANGE', P .. 'leases', 0, -1)) do
    local worker, its_deaths = get(id, 'worker', 'deaths')
    if worker == a.worker and (deaths >= ATTEMPTS or tonumber(its_deaths or 0) < ATTEMPTS - 1) then return false end
  end
  return true
end

-- Begins a suspect's trial, during which its worker claims no other task. The trial ends when the suspect makes
-- progress, or has run for longer than in its last attempt.
local function begin_trial(id, deaths)
  local ms = deaths >= ATTEMPTS and WAIT_SECONDS * 1000 or (get(id, 'lasted') or 0) + 1000
  call('HSET', task(id), 'trial', 1)
  call('SET', P .. 'trial:' .. a.worker, id, 'PX', digits(ms))
end

if a.sandbox then
  if is_retired_sandbox(a.pool, a.zombie) then return 'stale' end
  local id = running_call(a.pool, a.zombie)
  if id then return {{lease(id)}} end
elseif a.zombie then
  local id, was_bound = bound_to(a.pool, a.zombie)
  if was_bound then return id and {{lease(id)}} or 'stale' end
end
if call('EXISTS', P .. 'retired:' .. (a.pod or ''), P .. 'trial:' .. a.worker) > 0 then return {{}} end

local version_queue = a.code and a.pool .. '@' .. a.code
local function first_queued()
  if a.sandbox then return take_next_call(a.pool, a.zombie) end
  local id = version_queue and call('ZRANGE', P .. 'queue:' .. version_queue, 0, 0)[1]
  return id or (not a.old and call('ZRANGE', P .. 'queue:' .. a.pool, 0, 0)[1])
end

local MAX_SCANNED, found, bytes = 1000, {}, 0
for _ = 1, MAX_SCANNED do
  local id = first_queued()
  if not id then return {found, now_us} end
  local code, incompatible, deaths, journal_bytes = get(id, 'code', 'misfit', 'deaths', 'journal_bytes')
  local task_version = version_queue and code and code ~= a.code and a.pool .. '@' .. code
  local needs_check = task_version and call('HEXISTS', P .. 'versions', task_version) == 1
  deaths = a.zombie and 0 or tonumber(deaths or 0)
  local suspect = deaths >= ATTEMPTS - 1
  -- In a rollout, a worker that is about to be removed must not take a task back from the current version.
  if needs_check and (incompatible == a.code or code == call('HGET', P .. 'versions:current', a.pool)) then
    change_queue(id, task_version)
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
    found[#found + 1] = lease(id, needs_check)
    -- The reply is built and sent in one piece, so large tasks go one at a time.
    bytes = bytes + call('HSTRLEN', task(id), 'job') + (journal_bytes or 0)
    if suspect or a.zombie or #found == a.most or bytes > 1048576 then break end
  end
end
return {found, not a.zombie and not first_queued() and now_us or nil}
