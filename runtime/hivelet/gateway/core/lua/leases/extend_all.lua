-- Extends every lease, and every claim on a tool call, to last at least `lease_ms` from now.
-- Arguments: lease_ms.
for _, key in ipairs({P .. 'leases', P .. 'calls'}) do
  for _, id in ipairs(call('ZRANGE', key, '-inf', now + a.lease_ms, 'BYSCORE')) do
    call('ZADD', key, now + a.lease_ms, id)
  end
end
