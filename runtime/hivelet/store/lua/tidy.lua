-- Drops expired memories, takes note of a new embedder, and claims a shelf that lacks vectors.
-- Returns whether more may have expired, and that shelf.
-- Arguments: embedder, claim_ms.
local BATCH = 20
local expired = call('ZRANGE', P .. 'forgetting', '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH)
for _, entry in ipairs(expired) do unshelve(entry:match('^(%S+) (%S+)$')) end
if (call('GET', P .. 'embedder') or a.embedder) ~= a.embedder then
  call('SET', P .. 'embedder', a.embedder)
  call('ZUNIONSTORE', P .. 'indexing', 1, P .. 'shelves')
end
local shelf = call('ZRANGE', P .. 'indexing', '-inf', now, 'BYSCORE', 'LIMIT', 0, 1)[1]
if shelf then call('ZADD', P .. 'indexing', now + a.claim_ms, shelf) end
return {#expired == BATCH and 1 or 0, shelf or false}
