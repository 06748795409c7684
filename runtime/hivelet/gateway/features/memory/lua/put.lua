-- Stores a memory, replacing any that has the same id. Returns the ids of the new chunks, which have no vectors yet.
-- Arguments: task, fence, worker, key, collection, user, about, embedder, memory, most, claim_ms, with_terms,
-- optionally ms, and chunks, each an id, its JSON and its terms.
-- Only the first `with_terms` chunks enter the index of terms here. add_terms.lua adds the rest.
-- Requires: core/lua/lib/states.lua
-- Requires: features/memory/lua/lib/collections.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local collection, kept, ids = a.collection, {}, {}
for index, chunk in ipairs(a.chunks) do kept[chunk[1]], ids[index] = true, chunk[1] end
local _, replaced = (call('HGET', P .. 'parts:' .. collection, a.memory) or ''):gsub('%S+', '')
if call('HLEN', P .. 'chunks:' .. collection) - replaced + #ids > a.most then return 'full' end
audit()
delete_memory(collection, a.memory, kept)
call('SET', P .. 'embedder', a.embedder, 'NX')
call('HSETNX', P .. 'shelf:' .. collection, 'embedder', call('GET', P .. 'embedder'))
call('HSET', P .. 'shelf:' .. collection, 'user', a.user, 'about', a.about)
call('SADD', P .. 'shelves', collection)
call('SADD', P .. 'shelves:' .. a.user, collection)
call('HSET', P .. 'parts:' .. collection, a.memory, table.concat(ids, ' '))
append(P .. 'order:' .. collection, a.memory)
if a.ms then schedule('forgetting', now + a.ms, collection .. ' ' .. a.memory) end
local new = {}
for index, chunk in ipairs(a.chunks) do
  local id, body, terms = unpack(chunk)
  if call('HSET', P .. 'chunks:' .. collection, id, body) == 1 then
    call('HSET', P .. 'words:' .. collection, id, terms)
    if index <= a.with_terms then add_terms(collection, id) end
    call('SADD', P .. 'unindexed:' .. collection, id)
    new[#new + 1] = id
  end
end
if #new > 0 then schedule('indexing', now + a.claim_ms, collection, 'LT') end
return new
