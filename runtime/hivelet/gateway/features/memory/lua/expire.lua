-- Deletes expired memories, and claims a collection that lacks vectors. If the embedder has changed, first schedules
-- every collection for indexing.
-- Returns whether more memories may have expired, and the claimed collection.
-- Arguments: embedder, claim_ms.
-- Requires: features/memory/lua/lib/collections.lua
local BATCH, CHUNKS = 20, 300
local expired = call('ZRANGE', P .. 'forgetting', '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH)
local dropped = 0
for _, entry in ipairs(expired) do
  if dropped >= CHUNKS then break end
  local collection, memory = entry:match('^(%S+) (%S+)$')
  dropped = dropped + select(2, (call('HGET', P .. 'parts:' .. collection, memory) or ''):gsub('%S+', ''))
  delete_memory(collection, memory)
end
if (call('GET', P .. 'embedder') or a.embedder) ~= a.embedder then
  call('SET', P .. 'embedder', a.embedder)
  call('ZUNIONSTORE', P .. 'indexing', 1, P .. 'shelves')
  due_at(now)
end
local collection = call('ZRANGE', P .. 'indexing', '-inf', now, 'BYSCORE', 'LIMIT', 0, 1)[1]
if collection then schedule('indexing', now + a.claim_ms, collection) end
return {(#expired == BATCH or dropped >= CHUNKS) and 1 or 0, collection or false}
