-- Moves a task from one state to the next, and keeps its queue and its run's clock in step.
-- Requires: core/lua/lib/task_fields.lua

-- Returns the time on a run's clock. The clock stops while none of the run's tasks is queued or running, because the
-- run then only waits for people, events or timers.
local function clock(run)
  local stopped, stopped_at = get(run, 'stopped', 'stopped_at')
  return tonumber(stopped_at or now) - tonumber(stopped or 0)
end

local function count_active(run, change)
  if change == 0 then return end
  local active = call('HINCRBY', task(run), 'active', change)
  local stopped_at = get(run, 'stopped_at')
  if active == 0 then
    call('HSET', task(run), 'stopped_at', now)
  elseif stopped_at then
    call('HINCRBY', task(run), 'stopped', now - stopped_at)
    call('HDEL', task(run), 'stopped_at')
  end
end

-- While a run's tasks are all queued, `queued_at` says since when. That time is given back once a worker comes.
local function count_running(run, change)
  local active, running, since = get(run, 'active', 'running', 'queued_at')
  -- Storage format 1 did not count running tasks, so the count could otherwise drop below 0.
  running = math.max((running or 0) + change, 0)
  if change ~= 0 then call('HSET', task(run), 'running', running) end
  local queued = tonumber(active or 0) > 0 and running == 0
  if queued and not since then
    call('HSET', task(run), 'queued_at', now)
  elseif since and not queued then
    call('HDEL', task(run), 'queued_at')
    if running > 0 then call('HINCRBY', task(run), 'stopped', now - since) end
  end
end

-- Marks a task as idle or working. An idle task stays on its worker, but the run's clock treats it as parked.
local function set_idle(id, idle)
  local changed = idle and call('HSETNX', task(id), 'idle', 1) or call('HDEL', task(id), 'idle')
  if changed == 0 then return end
  local run = get(id, 'run')
  count_active(run, idle and -1 or 1)
  count_running(run, idle and -1 or 1)
end

-- Takes a running task's short waits off its run's clock, unless another of the run's tasks is at work.
local function give_back_time(id, ms)
  if ms == 0 then return end
  local run, leased_at, idle = get(id, 'run', 'changed', 'idle')
  if idle or get(run, 'active') ~= '1' then return end
  call('HINCRBY', task(run), 'stopped', math.max(math.min(ms, now - leased_at), 0))
end

local function queue_of(id)
  local pool, queue = get(id, 'seat', 'queue')
  return queue or pool
end

local function end_trial(id)
  if call('HDEL', task(id), 'trial') == 0 then return end
  local pool, worker = get(id, 'seat', 'worker')
  call('DEL', P .. 'trial:' .. worker)
  signal('queue:' .. pool)
end

-- Queues a push notification for each of a run's push configurations.
local function push(run)
  for _, id in ipairs(call('HKEYS', P .. 'push:' .. run)) do
    call('HINCRBY', task(run), 'changes', 1)
    schedule('pushes', now, run .. ' ' .. id, 'NX')
  end
end

-- Moves a member to the end of a sorted set. No two members share a score, so a score can be a page's cursor.
local function append(key, member)
  call('ZADD', key, math.max(now_us, (call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0) + 1), member)
end

local function count_load(field, change)
  if change ~= 0 and call('HINCRBY', P .. 'load', field, change) == 0 then call('HDEL', P .. 'load', field) end
end

-- Changes a task's state, which no other function does. `score` is its position in the queue, by default the end.
local function move(id, state, score)
  local old, pool, run, pinned, idle, trial = get(id, 'state', 'seat', 'run', 'queue', 'idle', 'trial')
  local queue = pinned or pool
  if idle then set_idle(id, false) end
  if trial then end_trial(id) end
  if pinned and not ACTIVE[state] then call('HDEL', task(id), 'queue') end
  if old == 'queued' then call('ZREM', P .. 'queue:' .. queue, id) end
  if old == 'running' then call('ZREM', P .. 'leases', id) end
  if state == 'queued' then
    call('ZADD', P .. 'queue:' .. queue, score or now_us, id)
    signal('queue:' .. pool)
    due_at(now + 5000)
  end
  call('HSET', task(id), 'state', state, 'changed', now)
  local change = (ACTIVE[state] or 0) - (ACTIVE[old] or 0)
  count_active(run, change)
  count_running(run, (state == 'running' and 1 or 0) - (old == 'running' and 1 or 0))
  count_load('', (state == 'queued' and 1 or 0) - (old == 'queued' and 1 or 0))
  if change ~= 0 and not pool:find('/') then
    count_load(queue, change)
    call('HSET', P .. 'used', queue, now)
  end
  log(run, id, 'state', state)
  signal('demand:' .. pool)
  if id == run then
    append(P .. 'listed:' .. pool .. ' ' .. get(run, 'caller'), run)
    if ENDED[state] or (state == 'running' and get(id, 'fence') == '1') then push(run) end
  end
end

-- Moves a queued task of an agent to another of that agent's queues, where it keeps its score.
local function change_queue(id, queue)
  local pool, before = get(id, 'seat'), queue_of(id)
  call('ZADD', P .. 'queue:' .. queue, call('ZSCORE', P .. 'queue:' .. before, id), id)
  call('ZREM', P .. 'queue:' .. before, id)
  call('HSET', task(id), 'queue', queue)
  count_load(before, -1)
  count_load(queue, 1)
  call('HSET', P .. 'used', queue, now)
  signal('queue:' .. pool)
  signal('demand:' .. pool)
end

-- Notes which version of its agent's code writes a task's journal. With no `code`, the task stops counting
-- towards any version.
local function set_code(id, code)
  local pool, before = get(id, 'seat', 'code')
  local counts = P .. 'versions:tasks'
  if before == (code or false) then return end
  if before and call('HINCRBY', counts, pool .. '@' .. before, -1) <= 0 then call('HDEL', counts, pool .. '@' .. before) end
  if not code then return end
  call('HINCRBY', counts, pool .. '@' .. code, 1)
  call('HSET', task(id), 'code', code)
end

-- Starts the timer for a child's own `budget.seconds`, which count from when a worker first claims it.
local function start_budget(id)
  local run, parent, ms = get(id, 'run', 'parent', 'ms')
  if ms then call('HSET', task(id), 'deadline', math.min(tonumber((get(parent, 'deadline'))), clock(run) + ms)) end
end

-- Makes the link of a running task's worker check its leases, so that it tells the worker to stop the task.
local function revoke(id)
  local state, worker = get(id, 'state', 'worker')
  if state == 'running' then signal('worker:' .. worker) end
end

-- Queues a parked task again, and wakes the request that waits at a journal key.
local function wake(id, key)
  local state, idle, ending = get(id, 'state', 'idle', 'ending')
  if state == 'parked' and not ending then move(id, 'queued') elseif idle then set_idle(id, false) end
  signal('answer:' .. id .. '/' .. key)
end
