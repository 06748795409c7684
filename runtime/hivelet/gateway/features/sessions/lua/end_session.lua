-- Deletes a session, together with its conversation.
-- Arguments: hash, conversation.
-- Requires: core/lua/lib/conversations.lua
call('UNLINK', P .. 'session:' .. a.hash)
delete_thread(a.conversation)
