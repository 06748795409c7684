-- Deletes the first of some parts of a long document that exists. Returns 1 if it has deleted one, and else 0.
-- Arguments: task, fence, worker, key, collection, memories.
-- Requires: core/lua/lib/states.lua
-- Requires: features/memory/lua/lib/collections.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
-- An effect that is sent again after it has finished must not delete what was stored since.
if call('HEXISTS', P .. 'answers:' .. a.task, a.key) == 1 then return 0 end
for index, chunks in ipairs(call('HMGET', P .. 'parts:' .. a.collection, unpack(a.memories))) do
  if chunks and delete_memory(a.collection, a.memories[index]) then return 1 end
end
return 0
