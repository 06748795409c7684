-- Claims a journal key for a remote tool call, so that no other request makes that call too.
-- Arguments: task, fence, worker, key, header, mode ("once", or "again" if the call may be repeated), ms.
-- Requires: core/lua/lib/tasks.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 1 then return 'taken' end
audit()
if not journal_write(a.task, a.key, a.header) then return 'stale' end
call('HSET', P .. 'calls:' .. a.task, a.key, a.mode)
schedule('calls', now + a.ms, a.task .. '/' .. a.key)
return 'ok'
