-- Makes a journal key wait for a person.
-- Arguments: task, fence, worker, key, header, question.
-- Requires: core/lua/lib/waits.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
for _, part in ipairs({'asking:', 'headers:'}) do
  if call('HEXISTS', P .. part .. a.task, a.key) == 1 then return 'ok' end
end
local covered, used = unpack(call('HMGET', P .. 'approvals:' .. a.task, a.key, a.key .. ' fence'))
if covered == a.question.subject and not used then return 'ok' end
audit()
open_request(a.task, a.key)
return 'ok'
