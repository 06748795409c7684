-- Restarts a session's idle time, and moves it to the hash `new` if that is given. Returns whether the session exists.
-- Arguments: hash, conversation (as for `open_context`); and optionally body, to create the session, or new.
-- Requires: core/lua/lib/conversations.lua
local key = P .. 'session:' .. (a.new or a.hash)
if a.body then
  call('SET', key, a.body)
elseif a.new and call('EXISTS', P .. 'session:' .. a.hash) == 1 then
  call('RENAME', P .. 'session:' .. a.hash, key)
end
if call('PEXPIRE', key, a.conversation.ms) == 0 then return 0 end
own(a.conversation.user, a.new or a.hash, a.conversation.ms)
open_context(a.conversation, true)
return 1
