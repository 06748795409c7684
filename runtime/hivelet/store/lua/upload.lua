-- Stores a task's files with its run.
-- Arguments: task, fence, worker, digests, limit. ARGV[2..] are the contents.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
local run = get(a.task, 'run')
for index, digest in ipairs(a.digests) do
  local content = ARGV[index + 1]
  if call('HEXISTS', P .. 'files:' .. run, digest) == 0 then
    if get(run, 'file_bytes') + #content > a.limit then return 'full' end
    call('HSET', P .. 'files:' .. run, digest, content)
    call('HINCRBY', task(run), 'file_bytes', #content)
  end
end
return 'ok'
