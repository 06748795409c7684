-- Keeps a session alive, under the hash `new` if that is given. Returns whether there is such a session.
-- Arguments: hash, conversation (as for `open_context`); and perhaps body, to create it, or new.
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
