-- Notes that a thread, a context or a session is a user's, so that it can be exported and forgotten.
local function own(user, id, ms)
  local key = P .. 'owned:' .. user
  call('ZADD', key, now + ms, id)
  call('ZREMRANGEBYSCORE', key, '-inf', '(' .. digits(now))
  if call('PTTL', key) < tonumber(ms) then call('PEXPIRE', key, ms) end
end

-- Restarts a conversation's idle time.
local function keep_context(id)
  local user, ms = unpack(call('HMGET', P .. 'context:' .. id, 'user', 'idle'))
  call('PEXPIRE', P .. 'context:' .. id, ms)
  call('PEXPIRE', P .. 'thread:' .. id, ms)
  own(user, id, ms)
end

-- Opens a conversation from: key, user, about, ms. One that is open keeps its idle time, which `longer` may raise.
local function open_context(given, longer)
  local key = P .. 'context:' .. given.key
  local idle = tonumber(call('HGET', key, 'idle'))
  if not idle or (longer and idle < given.ms) then
    call('HSET', key, 'user', given.user, 'about', given.about, 'idle', given.ms)
  end
  keep_context(given.key)
end

local function add_turn(thread, id, turn)
  call('RPUSH', P .. 'thread:' .. thread, (get(id, 'tainted') or '0') .. turn)
  call('LTRIM', P .. 'thread:' .. thread, -THREAD_TURNS, -1)
end

local SHELF_PARTS = {'shelf:', 'order:', 'parts:', 'chunks:', 'words:', 'terms:', 'vectors:', 'unindexed:'}

local function drop_shelf(shelf)
  local user = call('HGET', P .. 'shelf:' .. shelf, 'user')
  for _, part in ipairs(SHELF_PARTS) do call('UNLINK', P .. part .. shelf) end
  call('SREM', P .. 'shelves', shelf)
  call('SREM', P .. 'shelves:' .. (user or ''), shelf)
  call('ZREM', P .. 'indexing', shelf)
end

-- Takes a memory off its shelf, except for the chunks in `kept`. Says whether it was there.
local function unshelve(shelf, memory, kept)
  call('ZREM', P .. 'forgetting', shelf .. ' ' .. memory)
  local parts = call('HGET', P .. 'parts:' .. shelf, memory)
  if not parts then return false end
  for chunk in parts:gmatch('%S+') do
    if not (kept and kept[chunk]) then
      for term in call('HGET', P .. 'words:' .. shelf, chunk):gmatch('[^ ]+') do
        call('ZREM', P .. 'terms:' .. shelf, term .. ' ' .. chunk)
      end
      call('VREM', P .. 'vectors:' .. shelf, chunk)
      call('SREM', P .. 'unindexed:' .. shelf, chunk)
      call('HDEL', P .. 'words:' .. shelf, chunk)
      call('HDEL', P .. 'chunks:' .. shelf, chunk)
    end
  end
  call('HDEL', P .. 'parts:' .. shelf, memory)
  call('ZREM', P .. 'order:' .. shelf, memory)
  if not kept and call('EXISTS', P .. 'parts:' .. shelf) == 0 then drop_shelf(shelf) end
  return true
end
