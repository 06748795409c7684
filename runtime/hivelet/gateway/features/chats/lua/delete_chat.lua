-- Deletes a conversation. Returns the runs of its unfinished turns, or nil if there is no such conversation.
-- Arguments: id, user.
-- Requires: core/lua/lib/conversations.lua
if call('EXISTS', P .. 'context:' .. a.id) == 0 then return nil end
delete_thread(a.id)
call('ZREM', P .. 'owned:' .. a.user, a.id)
return call('LRANGE', P .. 'line:' .. a.id, 0, -1)
