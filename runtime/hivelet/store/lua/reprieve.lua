-- Lets every lease last at least so long from now.
-- Arguments: lease_ms.
for _, id in ipairs(call('ZRANGE', P .. 'leases', '-inf', now + a.lease_ms, 'BYSCORE')) do
  call('ZADD', P .. 'leases', now + a.lease_ms, id)
end
