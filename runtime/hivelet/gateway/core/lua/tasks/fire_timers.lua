-- Handles a batch of due deadlines, leases, tool calls, timers, expired runs and reservations. Returns whether more may
-- be due, and the questions that have expired.
-- Arguments: lease_ms; awake, a time at which this gateway is known not to have been stalled; and the outcomes late
-- (of a task), unknown (of a tool call) and timeout.
-- Requires: core/lua/lib/budgets.lua
-- Requires: core/lua/lib/tasks.lua
local BATCH = 100
local function due(name, by)
  return call('ZRANGE', P .. name, '-inf', math.min(by or now, now), 'BYSCORE', 'LIMIT', 0, BATCH)
end

-- Returns the time up to which a queued task was waiting because its pool's workers were busy with other tasks.
local function served_until(id)
  local seen = get(id, 'state') == 'queued' and tonumber(call('HGET', P .. 'served', queue_of(id))) or 0
  return now - seen < a.lease_ms and now or seen
end

-- Takes that waiting time off the run's clock, and restarts the time budget of a task that has not begun.
local function give_back_queue_time(id, run)
  local since = tonumber((get(run, 'queued_at')))
  if since then
    local latest = since
    for _, each in ipairs(call('LRANGE', P .. 'tasks:' .. run, 0, -1)) do
      latest = math.max(latest, served_until(each))
      if latest == now then break end
    end
    call('HINCRBY', task(run), 'stopped', latest - since)
    call('HSET', task(run), 'queued_at', latest)
  end
  if get(id, 'fence') == '0' and served_until(id) == now then start_budget(id) end
end

local deadlines = due('deadlines')
for _, id in ipairs(deadlines) do
  local run = get(id, 'run')
  give_back_queue_time(id, run)
  local left = get(id, 'deadline') - clock(run)
  if left <= 0 then
    local why = blocked_reason(id)
    revoke(id)
    finish(id, 'failed', why and failure(why[1], 'The time ran out. ' .. why[2]) or a.late)
  else
    call('ZADD', P .. 'deadlines', 'XX', now + left, id)
  end
end

local leases, tasks_of = due('leases', a.awake), {}
for _, id in ipairs(#leases > 0 and call('ZRANGE', P .. 'leases', 0, -1) or {}) do
  local worker = get(id, 'worker')
  tasks_of[worker] = tasks_of[worker] or {}
  table.insert(tasks_of[worker], id)
end
for _, id in ipairs(leases) do
  -- One worker's leases need not end together, so each of its tasks notes that this attempt was not alone.
  local together = tasks_of[get(id, 'worker')]
  if #together > 1 then
    for _, each in ipairs(together) do call('HSET', task(each), 'shared', (get(each, 'fence'))) end
    tasks_of[get(id, 'worker')] = {}
  end
  local state, ending, fence, shared = get(id, 'state', 'ending', 'fence', 'shared')
  if state == 'running' and ending then
    confirm_cancel(id)
  elseif state == 'running' then
    handle_worker_death(id, 'WorkerLost', "Its worker died or stopped answering. See that worker's log.", false, shared == fence)
  end
end

local calls = due('calls', a.awake)
for _, member in ipairs(calls) do
  local id, key = member:match('^(.-)/(.*)$')
  local mode = call('HGET', P .. 'calls:' .. id, key)
  end_call(id, key)
  if mode == 'again' then
    call('HDEL', P .. 'headers:' .. id, key)
    wake(id, key)
  elseif mode then
    answer(id, key, a.unknown)
  end
end

local timers = due('timers')
for _, member in ipairs(timers) do
  local id, key = member:match('^(.-)/(.*)$')
  answer(id, key, a.timeout)
end

local expiring = due('expiring')
for _, entry in ipairs(expiring) do
  local run, list = entry:match('^(%S+) (.*)$')
  call('ZREM', P .. 'listed:' .. list, run)
  unlist_run(run)
  call('ZREM', P .. 'expiring', entry)
end
for _, block in ipairs(call('ZRANGE', P .. 'search:stale', '-inf', now, 'BYSCORE', 'LIMIT', 0, 10)) do
  blank_expired(block)
end

local reservations = due('reservations')
for _, id in ipairs(reservations) do settle(id) end
local most = math.max(#deadlines, #leases, #calls, #timers, #expiring, #reservations)
return {most == BATCH and 1 or 0, due('questions')}
