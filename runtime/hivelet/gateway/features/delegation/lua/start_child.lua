-- Starts a child task at a journal key, unless that key already has one. Returns 'full' if the budget has no task left.
-- Arguments: those of `create`, and task, fence, worker, key, header; in a retry, also earlier_key and unmatched_calls.
-- Another try of a plan's task also has failed_try, and carried, which maps paths to the journals that it starts with.
-- Requires: core/lua/lib/budgets.lua
-- Requires: core/lua/lib/tasks.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 1 then return 'ok' end
if left_of('tasks', a.task) < 1 then return 'full' end
audit()
if not journal_write(a.task, a.key, a.header) then return 'stale' end
local run = get(a.task, 'run')
for path, journal in pairs(a.carried or {}) do call('HSET', P .. 'earlier:' .. run, path, journal) end
create(a, run, a.task, a.key)
return 'ok'
