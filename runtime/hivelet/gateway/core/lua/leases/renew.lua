-- Sets when a worker's leases end. Returns the index of each task that the worker must stop, paired with 1 if the
-- worker keeps that lease until the task has stopped.
-- Arguments: worker, leases (pairs of task and fence), lease_ms; and closed, the number of a link that has closed, with
-- which leases only get shorter. With only_ending, only the leases of tasks that are being canceled change.
-- Requires: core/lua/lib/states.lua
if a.closed then
  local has_newer_link = tonumber(call('GET', P .. 'link:' .. a.worker) or 0) > a.closed
  if has_newer_link or call('EXISTS', P .. 'stalled:' .. a.worker) == 1 then return {} end
end
local revoked = {}
for index, lease in ipairs(a.leases) do
  local has_lease, ending = leased(lease[1], lease[2], a.worker)
  if ending or not has_lease then revoked[#revoked + 1] = {index - 1, has_lease and 1 or 0} end
  if has_lease and (ending or not a.only_ending) then
    call('ZADD', P .. 'leases', a.closed and 'LT' or 'GT', now + a.lease_ms, lease[1])
    if a.closed then due_at(now + a.lease_ms) end
    if not a.closed and a.lease_ms > 0 then call('HSET', P .. 'served', queue_of(lease[1]), now) end
  end
end
return revoked
