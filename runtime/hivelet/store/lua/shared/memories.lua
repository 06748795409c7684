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
  local parts = call('HGET', P .. 'parts:' .. shelf, memory)
  -- No chunk has this name. A server that cannot remove vectors fails here, before anything is gone.
  if parts then call('VREM', P .. 'vectors:' .. shelf, '') end
  call('ZREM', P .. 'forgetting', shelf .. ' ' .. memory)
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

local function add_terms(shelf, chunk)
  for term in (call('HGET', P .. 'words:' .. shelf, chunk) or ''):gmatch('[^ ]+') do
    call('ZADD', P .. 'terms:' .. shelf, 0, term .. ' ' .. chunk)
  end
end
