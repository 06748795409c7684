-- Deletes one memory for a task, and journals whether it existed.
-- Arguments: task, fence, worker, key, header, collections, memory.
-- Requires: core/lua/lib/tasks.lua
-- Requires: features/memory/lua/lib/collections.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local known = call('HGET', P .. 'answers:' .. a.task, a.key)
if known then return known end
audit()
local found = false
for _, collection in ipairs(a.collections) do found = delete_memory(collection, a.memory) or found end
local outcome = cjson.encode({value = found})
return journal_write(a.task, a.key, a.header, outcome) and outcome or 'stale'
