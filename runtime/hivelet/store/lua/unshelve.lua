-- Forgets one memory for a task, and journals whether there was one.
-- Arguments: task, fence, worker, key, header, shelves, memory.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
local known = call('HGET', P .. 'answers:' .. a.task, a.key)
if known then return known end
audit()
local found = false
for _, shelf in ipairs(a.shelves) do found = unshelve(shelf, a.memory) or found end
local outcome = cjson.encode({value = found})
return remember(a.task, a.key, a.header, outcome) and outcome or 'stale'
