-- Sets when a worker's leases end, and returns the positions of those that it has lost.
-- Arguments: worker, leases (pairs of task and fence), lease_ms, and shorten to only ever bring an end closer.
local lost = {}
for index, lease in ipairs(a.leases) do
  if not holds(lease[1], lease[2], a.worker) then
    lost[#lost + 1] = index - 1
  else
    call('ZADD', P .. 'leases', a.shorten and 'LT' or 'GT', now + a.lease_ms, lease[1])
  end
end
return lost
