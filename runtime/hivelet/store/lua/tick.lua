-- Claims due deadlines and ended leases. Returns whether more may be due.
-- Arguments: leases (whether to end any), late (the outcome of a task that is out of time).
local BATCH = 100
local function due(name) return call('ZRANGE', P .. name, '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH) end

local deadlines = due('deadlines')
for _, id in ipairs(deadlines) do
  local run, deadline = get(id, 'run', 'deadline')
  local left = deadline - clock(run)
  if left <= 0 then
    revoke(id)
    finish(id, 'failed', a.late)
  else
    call('ZADD', P .. 'deadlines', 'XX', now + left, id)
  end
end

local leases = a.leases and due('leases') or {}
for _, id in ipairs(leases) do
  if get(id, 'state') == 'running' then
    lose(id, 'WorkerLost', "Its worker died or stopped answering. See that worker's log.")
  end
end
return #deadlines == BATCH or #leases == BATCH
