-- Stores a task's files with its run.
-- Arguments: task, fence, worker, digests, limit. ARGV[2..] are the contents.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
return store_files((get(a.task, 'run'))) and 'ok' or 'full'
