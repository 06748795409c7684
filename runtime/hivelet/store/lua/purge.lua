-- Forgets a batch of what is a user's. Returns how many memories and conversations went, and whether there is more.
-- Arguments: user.
audit()
local memories, conversations = 0, 0
for _, shelf in ipairs(call('SMEMBERS', P .. 'shelves:' .. a.user)) do
  memories = memories + call('ZCARD', P .. 'order:' .. shelf)
  drop_shelf(shelf)
end
for _, id in ipairs(call('ZRANGE', P .. 'owned:' .. a.user, 0, 999)) do
  conversations = conversations + call('UNLINK', P .. 'thread:' .. id)
  call('UNLINK', P .. 'context:' .. id, P .. 'session:' .. id, P .. 'long:' .. id)
  call('ZREM', P .. 'owned:' .. a.user, id)
end
return {memories, conversations, call('EXISTS', P .. 'owned:' .. a.user)}
