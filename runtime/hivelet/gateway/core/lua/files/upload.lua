-- Stores parts of files with an unfinished run.
-- Arguments: run, parts (each a digest and a size), limit, and bucketed if any is in the bucket. ARGV[2..] are the contents.
-- Requires: core/lua/lib/task_fields.lua
if call('SISMEMBER', P .. 'runs', a.run) == 0 then return 'ended' end
if a.bucketed then schedule('bucketed', now, a.run, 'NX') end
for index, part in ipairs(a.parts) do
  if call('HEXISTS', P .. 'files:' .. a.run, part[1]) == 0 then
    if get(a.run, 'file_bytes') + part[2] > a.limit then return 'full' end
    call('HSET', P .. 'files:' .. a.run, part[1], ARGV[index + 1])
    call('HINCRBY', task(a.run), 'file_bytes', part[2])
  end
end
return 'ok'
