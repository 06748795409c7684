-- Stores a memory, in place of one with its id. Its new chunks have no vectors yet, and are returned.
-- Arguments: task, fence, worker, key, shelf, user, about, embedder, memory, most, claim_ms, perhaps ms,
-- and chunks, each an id, its JSON and its terms. Only the first `with_terms` can be found by their terms at once.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
local shelf, kept, ids = a.shelf, {}, {}
for index, chunk in ipairs(a.chunks) do kept[chunk[1]], ids[index] = true, chunk[1] end
local _, replaced = (call('HGET', P .. 'parts:' .. shelf, a.memory) or ''):gsub('%S+', '')
if call('HLEN', P .. 'chunks:' .. shelf) - replaced + #ids > a.most then return 'full' end
audit()
unshelve(shelf, a.memory, kept)
call('SET', P .. 'embedder', a.embedder, 'NX')
call('HSETNX', P .. 'shelf:' .. shelf, 'embedder', call('GET', P .. 'embedder'))
call('HSET', P .. 'shelf:' .. shelf, 'user', a.user, 'about', a.about)
call('SADD', P .. 'shelves', shelf)
call('SADD', P .. 'shelves:' .. a.user, shelf)
call('HSET', P .. 'parts:' .. shelf, a.memory, table.concat(ids, ' '))
append(P .. 'order:' .. shelf, a.memory)
if a.ms then call('ZADD', P .. 'forgetting', now + a.ms, shelf .. ' ' .. a.memory) end
local new = {}
for index, chunk in ipairs(a.chunks) do
  local id, body, terms = unpack(chunk)
  if call('HSET', P .. 'chunks:' .. shelf, id, body) == 1 then
    call('HSET', P .. 'words:' .. shelf, id, terms)
    if index <= a.with_terms then add_terms(shelf, id) end
    call('SADD', P .. 'unindexed:' .. shelf, id)
    new[#new + 1] = id
  end
end
if #new > 0 then call('ZADD', P .. 'indexing', 'LT', now + a.claim_ms, shelf) end
return new
