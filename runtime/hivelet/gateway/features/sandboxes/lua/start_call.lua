-- Starts the task of a sandbox's call at a journal key, unless that key already has one.
-- Arguments: those of `create`; task, fence, worker, key, header; and state, what to note about the sandbox.
-- Requires: core/lua/lib/tasks.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 1 then return 'ok' end
audit()
if not journal_write(a.task, a.key, a.header) then return 'stale' end
local conversation = a.sandbox:match('^kept:(.*)')
if conversation then
  keep_field(conversation, 'sandbox ' .. a.pool, a.state)
else
  call('HSET', P .. a.sandbox, 'sandbox ' .. a.pool, a.state)
end
create(a, (get(a.task, 'run')), a.task, a.key)
return 'ok'
