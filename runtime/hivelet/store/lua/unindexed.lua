-- Gives chunks that lack a vector, and holds the shelf's claim meanwhile. First it drops another embedder's vectors.
-- Arguments: shelf, embedder, claim_ms, and either chunks or count.
local shelf = a.shelf
if call('GET', P .. 'embedder') ~= a.embedder then return {} end
local current = call('HGET', P .. 'shelf:' .. shelf, 'embedder')
if current and current ~= a.embedder then
  call('UNLINK', P .. 'vectors:' .. shelf)
  for _, chunk in ipairs(call('HKEYS', P .. 'chunks:' .. shelf)) do call('SADD', P .. 'unindexed:' .. shelf, chunk) end
  call('HSET', P .. 'shelf:' .. shelf, 'embedder', a.embedder)
end
local found = {}
for _, chunk in ipairs(a.chunks or call('SRANDMEMBER', P .. 'unindexed:' .. shelf, a.count)) do
  if call('SISMEMBER', P .. 'unindexed:' .. shelf, chunk) == 1 then
    found[#found + 1] = {chunk, call('HGET', P .. 'chunks:' .. shelf, chunk)}
  end
end
if #found > 0 then
  call('ZADD', P .. 'indexing', now + a.claim_ms, shelf)
elseif call('EXISTS', P .. 'unindexed:' .. shelf) == 0 then
  call('ZREM', P .. 'indexing', shelf)
end
return found
