-- Renews every lease of a worker that is known to be alive, and returns the tasks that may continue.
-- Arguments: worker, lease_ms, and link, the number of its new link. No link means that its event loop is blocked.
-- Requires: core/lua/lib/states.lua
if not a.link then
  call('SET', P .. 'stalled:' .. a.worker, 1, 'PX', 5000)
elseif a.link > tonumber(call('GET', P .. 'link:' .. a.worker) or 0) then
  call('SET', P .. 'link:' .. a.worker, a.link, 'EX', 600)
end
local tasks = {}
for _, id in ipairs(call('ZRANGE', P .. 'leases', 0, -1)) do
  local worker, ending = get(id, 'worker', 'ending')
  if worker == a.worker then
    call('ZADD', P .. 'leases', 'GT', now + a.lease_ms, id)
    call('HSET', P .. 'served', queue_of(id), now)
    if not ending then tasks[#tasks + 1] = id end
  end
end
return tasks
