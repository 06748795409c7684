-- Ends every lease, for one who knows that all workers are gone.
for _, id in ipairs(call('ZRANGE', P .. 'leases', 0, -1)) do call('ZADD', P .. 'leases', 0, id) end
