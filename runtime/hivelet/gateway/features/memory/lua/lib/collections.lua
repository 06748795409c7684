-- Adds memories to a collection's indexes, and removes them.
-- Requires: features/memory/lua/lib/vectors.lua

local COLLECTION_KEYS = {'shelf:', 'order:', 'parts:', 'chunks:', 'words:', 'terms:', 'vectors:', 'unindexed:'}

local function drop_collection(collection)
  local user = call('HGET', P .. 'shelf:' .. collection, 'user')
  for _, part in ipairs(COLLECTION_KEYS) do call('UNLINK', P .. part .. collection) end
  call('SREM', P .. 'shelves', collection)
  call('SREM', P .. 'shelves:' .. (user or ''), collection)
  call('ZREM', P .. 'indexing', collection)
end

-- Deletes a memory from its collection, except for the chunks in `kept`. Returns whether the memory existed.
local function delete_memory(collection, memory, kept)
  local parts = call('HGET', P .. 'parts:' .. collection, memory)
  -- No chunk has an empty name. This call makes a server that cannot remove vectors fail before anything is deleted.
  if parts then remove_vector(P .. 'vectors:' .. collection, '') end
  call('ZREM', P .. 'forgetting', collection .. ' ' .. memory)
  if not parts then return false end
  for chunk in parts:gmatch('%S+') do
    if not (kept and kept[chunk]) then
      for term in call('HGET', P .. 'words:' .. collection, chunk):gmatch('[^ ]+') do
        call('ZREM', P .. 'terms:' .. collection, term .. ' ' .. chunk)
      end
      remove_vector(P .. 'vectors:' .. collection, chunk)
      call('SREM', P .. 'unindexed:' .. collection, chunk)
      call('HDEL', P .. 'words:' .. collection, chunk)
      call('HDEL', P .. 'chunks:' .. collection, chunk)
    end
  end
  revise_vectors(collection)
  call('HDEL', P .. 'parts:' .. collection, memory)
  call('ZREM', P .. 'order:' .. collection, memory)
  if not kept and call('EXISTS', P .. 'parts:' .. collection) == 0 then drop_collection(collection) end
  return true
end

local function add_terms(collection, chunk)
  for term in (call('HGET', P .. 'words:' .. collection, chunk) or ''):gmatch('[^ ]+') do
    call('ZADD', P .. 'terms:' .. collection, 0, term .. ' ' .. chunk)
  end
end
