-- Returns chunks that lack a vector, and claims the collection while they are embedded.
-- If the collection's vectors came from another embedder, first deletes them.
-- Arguments: collection, embedder, claim_ms, and either chunks or count.
local collection = a.collection
if call('GET', P .. 'embedder') ~= a.embedder then return {} end
local current = call('HGET', P .. 'shelf:' .. collection, 'embedder')
if current and current ~= a.embedder then
  call('UNLINK', P .. 'vectors:' .. collection)
  for _, chunk in ipairs(call('HKEYS', P .. 'chunks:' .. collection)) do call('SADD', P .. 'unindexed:' .. collection, chunk) end
  call('HSET', P .. 'shelf:' .. collection, 'embedder', a.embedder)
end
local found = {}
for _, chunk in ipairs(a.chunks or call('SRANDMEMBER', P .. 'unindexed:' .. collection, a.count)) do
  if call('SISMEMBER', P .. 'unindexed:' .. collection, chunk) == 1 then
    found[#found + 1] = {chunk, call('HGET', P .. 'chunks:' .. collection, chunk)}
  end
end
if #found > 0 then
  schedule('indexing', now + a.claim_ms, collection)
elseif call('EXISTS', P .. 'unindexed:' .. collection) == 0 then
  call('ZREM', P .. 'indexing', collection)
end
return found
