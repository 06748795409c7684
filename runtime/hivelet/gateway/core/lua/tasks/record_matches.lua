-- Stores which calls of the earlier run a retry's task has taken over.
-- Arguments: task, fence, worker, matches; and optionally stopped_before, the name of a call that it may not repeat.
-- Requires: core/lua/lib/retries.lua
-- Requires: core/lua/lib/tasks.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local key = P .. 'matches:' .. a.task
-- A worker of a run that is no retry has nothing to match, and none may store more than a full journal needs.
if not get(get(a.task, 'run'), 'retry_of') or call('HLEN', key) > 4 * JOURNAL_ENTRIES then return 'ok' end
local reuse = P .. 'reuse:' .. get(a.task, 'run')
local path = call('EXISTS', reuse) == 1 and earlier_path(a.task)
for ours, theirs in pairs(a.matches) do
  if call('HSET', key, ours, theirs) == 1 and path then call('HSET', reuse, path .. ' ' .. theirs, 1) end
end
if a.stopped_before then call('HSET', task(a.task), 'stopped_before', a.stopped_before) end
return 'ok'
