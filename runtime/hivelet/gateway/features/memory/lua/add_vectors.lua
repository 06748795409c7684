-- Adds the vectors in ARGV[2..] to a collection. An empty vector means that its chunk gets none.
-- If their size differs from that of the collection's vectors, returns the collection's size.
-- Arguments: collection, embedder, and chunks, each an id and its attributes.
local collection, vectors = a.collection, P .. 'vectors:' .. a.collection
if call('HGET', P .. 'shelf:' .. collection, 'embedder') ~= a.embedder then return nil end
for index, chunk in ipairs(a.chunks) do
  local vector = ARGV[index + 1]
  if #vector > 0 and call('SISMEMBER', P .. 'unindexed:' .. collection, chunk[1]) == 1 then
    if call('EXISTS', vectors) == 1 and call('VDIM', vectors) ~= #vector / 4 then return call('VDIM', vectors) end
    call('VADD', vectors, 'FP32', vector, chunk[1], 'NOQUANT', 'SETATTR', chunk[2])
  end
  call('SREM', P .. 'unindexed:' .. collection, chunk[1])
end
if call('EXISTS', P .. 'unindexed:' .. collection) == 0 then call('ZREM', P .. 'indexing', collection) end
