-- Claims all that is due. Returns whether more may be, and the questions that have expired.
-- Arguments: the outcomes late (of a task), unknown (of a tool call) and timeout.
local BATCH = 100
local function due(name) return call('ZRANGE', P .. name, '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH) end

local deadlines = due('deadlines')
for _, id in ipairs(deadlines) do
  local run, deadline = get(id, 'run', 'deadline')
  local left = deadline - clock(run)
  if left <= 0 then
    local why = holdup(id)
    revoke(id)
    finish(id, 'failed', why and failure(why[1], 'The time ran out. ' .. why[2]) or a.late)
  else
    call('ZADD', P .. 'deadlines', 'XX', now + left, id)
  end
end

local leases = due('leases')
for _, id in ipairs(leases) do
  if get(id, 'state') == 'running' then
    lose(id, 'WorkerLost', "Its worker died or stopped answering. See that worker's log.")
  end
end

local calls = due('calls')
for _, place in ipairs(calls) do
  local id, key = place:match('^(.-)/(.*)$')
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
for _, place in ipairs(timers) do
  local id, key = place:match('^(.-)/(.*)$')
  answer(id, key, a.timeout)
end

local expiring = due('expiring')
for _, entry in ipairs(expiring) do
  local run, list = entry:match('^(%S+) (.*)$')
  call('ZREM', P .. 'listed:' .. list, run)
  call('ZREM', P .. 'started', run)
  call('ZREM', P .. 'expiring', entry)
end

local reservations = due('reservations')
for _, id in ipairs(reservations) do settle(id) end
local most = math.max(#deadlines, #leases, #calls, #timers, #expiring, #reservations)
return {most == BATCH and 1 or 0, due('questions')}
