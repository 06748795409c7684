-- Stores a turn's long request or reply before the script that refers to it runs. One script that did both would block
-- Redis for too long.
-- Arguments: task, name, text; for a request, conversation (as for `open_context`); for a reply, fence and worker.
-- Requires: core/lua/lib/conversations.lua
local id = a.conversation and a.conversation.key or get(a.task, 'conversation')
if a.conversation then
  if call('EXISTS', task(a.task)) == 1 then return end
  open_context(a.conversation)
elseif not holds_lease(a.task, a.fence, a.worker) then
  return
end
if not id or call('EXISTS', P .. 'context:' .. id) == 0 then return end
call('HSET', P .. 'long:' .. id, a.name, a.text)
keep_context(id)
