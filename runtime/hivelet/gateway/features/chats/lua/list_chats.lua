-- Lists those of a user's conversations that have turns, from a batch of all that the user owns. Returns for each its
-- id, its `about`, its title and the time of its last turn; and the offset with which to go on, if there is more.
-- Arguments: user, offset, count, most.
local rows, ids = {}, call('ZRANGE', P .. 'owned:' .. a.user, a.offset, a.offset + a.count - 1, 'REV')
for index, id in ipairs(ids) do
  local title, updated, unlisted = unpack(call('HMGET', P .. 'long:' .. id, 'title', 'updated', 'unlisted'))
  local about, idle = unpack(unlisted and {} or call('HMGET', P .. 'context:' .. id, 'about', 'idle'))
  if about and call('EXISTS', P .. 'thread:' .. id) == 1 then
    -- Storage format 1 kept neither a title nor that time.
    rows[#rows + 1] = {id, about, title, updated or digits(now + call('PTTL', P .. 'context:' .. id) - idle)}
  end
  if #rows == a.most or index == a.count then return {rows, a.offset + index} end
end
return {rows, false}
