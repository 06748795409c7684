-- Stores input files ahead of their run. They vanish unless the run is submitted.
-- Arguments: run, digests, ttl. ARGV[2..] are the contents.
if call('EXISTS', task(a.run)) == 1 then return end
for index, digest in ipairs(a.digests) do call('HSET', P .. 'files:' .. a.run, digest, ARGV[index + 1]) end
call('PEXPIRE', P .. 'files:' .. a.run, a.ttl)
