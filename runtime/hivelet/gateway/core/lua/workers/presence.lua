-- Says for how long each of some seats counts as linked to a gateway. With none, it returns those that do.
-- Arguments: perhaps gateway and seats, from each to its ms.
local key = P .. 'present'
if not a.pools then return call('ZRANGE', key, now, '+inf', 'BYSCORE') end
for pool, ms in pairs(a.pools) do call('ZADD', key, now + ms, pool .. ' ' .. a.gateway) end
call('ZREMRANGEBYSCORE', key, '-inf', now)
call('EXPIRE', key, 3600)
signal('abilities')
