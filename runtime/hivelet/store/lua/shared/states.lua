-- A run's clock stops while none of its tasks is queued or running: then all of it waits for the outside.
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

-- Tells each of a run's push addresses of a change.
local function push(run)
  for _, id in ipairs(call('HKEYS', P .. 'push:' .. run)) do
    call('HINCRBY', task(run), 'changes', 1)
    call('ZADD', P .. 'pushes', 'NX', now, run .. ' ' .. id)
  end
end

-- Moves a member to the end of a sorted set. No two share a score, so that a score is a place to page from.
local function append(key, member)
  call('ZADD', key, math.max(now_us, (call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0) + 1), member)
end

local function count_load(field, change)
  if change ~= 0 and call('HINCRBY', P .. 'load', field, change) == 0 then call('HDEL', P .. 'load', field) end
end

-- The one place where a task's state changes.
local function move(id, state)
  local old, seat, run = get(id, 'state', 'seat', 'run')
  if old == 'queued' then call('ZREM', P .. 'queue:' .. seat, id) end
  if old == 'running' then call('ZREM', P .. 'leases', id) end
  if state == 'queued' then
    call('ZADD', P .. 'queue:' .. seat, now_us, id)
    signal('queue:' .. seat)
  end
  call('HSET', task(id), 'state', state, 'changed', now)
  local change = (ACTIVE[state] or 0) - (ACTIVE[old] or 0)
  count_active(run, change)
  count_load('', (state == 'queued' and 1 or 0) - (old == 'queued' and 1 or 0))
  if change ~= 0 and not seat:find('/') then
    count_load(seat, change)
    call('HSET', P .. 'used', seat, now)
  end
  log(run, id, 'state', state)
  signal('demand:' .. seat)
  if id == run then
    append(P .. 'listed:' .. seat .. ' ' .. get(run, 'caller'), run)
    if ENDED[state] or (state == 'running' and get(id, 'fence') == '1') then push(run) end
  end
end

local function revoke(id)
  local state, worker = get(id, 'state', 'worker')
  if state == 'running' then signal('worker:' .. worker) end
end

local function wake(id, key)
  if get(id, 'state') == 'parked' then move(id, 'queued') end
  signal('answer:' .. id .. '/' .. key)
end
