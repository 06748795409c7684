-- Ends every lease. Run it only when all workers are known to be gone.
for _, id in ipairs(call('ZRANGE', P .. 'leases', 0, -1)) do schedule('leases', 0, id) end
