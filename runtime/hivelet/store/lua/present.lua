-- Says for how long each of some seats counts as linked to a gateway. With none, it returns those that do.
-- Arguments: perhaps gateway and seats, from each to its ms.
local key = P .. 'present'
if not a.seats then return call('ZRANGE', key, now, '+inf', 'BYSCORE') end
for seat, ms in pairs(a.seats) do call('ZADD', key, now + ms, seat .. ' ' .. a.gateway) end
call('ZREMRANGEBYSCORE', key, '-inf', now)
call('EXPIRE', key, 3600)
signal('abilities')
