-- Deletes a user's memories, and one batch of that user's conversations.
-- Returns how many memories and conversations were deleted, and whether more are left.
-- Arguments: user.
-- Requires: core/lua/lib/conversations.lua
-- Requires: features/memory/lua/lib/collections.lua
audit()
local memories, conversations = 0, 0
for _, collection in ipairs(call('SMEMBERS', P .. 'shelves:' .. a.user)) do
  memories = memories + call('ZCARD', P .. 'order:' .. collection)
  drop_collection(collection)
end
for _, id in ipairs(call('ZRANGE', P .. 'owned:' .. a.user, 0, 999)) do
  conversations = conversations + delete_thread(id)
  call('UNLINK', P .. 'session:' .. id)
  call('ZREM', P .. 'owned:' .. a.user, id)
end
return {memories, conversations, call('EXISTS', P .. 'owned:' .. a.user)}
