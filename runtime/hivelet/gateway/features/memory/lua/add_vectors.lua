-- Adds the vectors in ARGV[2..] to a collection. An empty vector means that its chunk gets none.
-- If their size differs from that of the collection's vectors, returns the collection's size.
-- Arguments: collection, embedder, and chunks, each an id and its attributes.
-- Requires: features/memory/lua/lib/vectors.lua
local collection, vectors = a.collection, P .. 'vectors:' .. a.collection
if call('HGET', P .. 'shelf:' .. collection, 'embedder') ~= a.embedder then return nil end
for index, chunk in ipairs(a.chunks) do
  local vector = ARGV[index + 1]
  if #vector > 0 and call('SISMEMBER', P .. 'unindexed:' .. collection, chunk[1]) == 1 then
    local size = vector_size(vectors)
    if size and size ~= #vector / 4 then return size end
    put_vector(vectors, chunk[1], vector, chunk[2])
    revise_vectors(collection)
  end
  call('SREM', P .. 'unindexed:' .. collection, chunk[1])
end
if call('EXISTS', P .. 'unindexed:' .. collection) == 0 then call('ZREM', P .. 'indexing', collection) end
