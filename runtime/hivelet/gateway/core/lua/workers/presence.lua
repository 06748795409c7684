-- Sets how long each given pool counts as linked to a gateway. With no arguments, it returns the pools that are linked.
-- Arguments: optionally gateway and pools, which maps each pool to its milliseconds.
local key = P .. 'present'
if not a.pools then return call('ZRANGE', key, now, '+inf', 'BYSCORE') end
for pool, ms in pairs(a.pools) do call('ZADD', key, now + ms, pool .. ' ' .. a.gateway) end
call('ZREMRANGEBYSCORE', key, '-inf', now)
call('EXPIRE', key, 3600)
signal('abilities')
