-- Returns those of these journal keys that have an answer.
-- Arguments: task, fence, worker, keys.
-- Requires: core/lua/lib/task_fields.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local asked, found = {}, {}
for _, key in ipairs(a.keys) do asked[key] = true end
for _, key in ipairs(#a.keys > 10 and call('HKEYS', P .. 'answers:' .. a.task) or a.keys) do
  if asked[key] and (#a.keys > 10 or call('HEXISTS', P .. 'answers:' .. a.task, key) == 1) then found[#found + 1] = key end
end
return found
