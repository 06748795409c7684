-- Stores parts of input files before their run exists. They expire unless the run is submitted.
-- Arguments: run, parts (each a digest and a size), ttl, and bucketed if any is in the bucket. ARGV[2..] are the contents.
-- Requires: core/lua/lib/task_fields.lua
if call('EXISTS', task(a.run)) == 1 then return 'submitted' end
if a.bucketed then schedule('bucketed', now, a.run, 'NX') end
for index, part in ipairs(a.parts) do call('HSET', P .. 'files:' .. a.run, part[1], ARGV[index + 1]) end
call('PEXPIRE', P .. 'files:' .. a.run, a.ttl)
return 'ok'
