-- Reads whether a task with other code finished a call in the earlier run, and has not reused it in this retry. Returns
-- 'none', 'pending' while every such task may still reuse it, or 'left' if one has ended without doing so.
-- Arguments: task, fence, worker, fingerprint, function_id.
-- Requires: core/lua/lib/retries.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local reuse, own, found = P .. 'reuse:' .. get(a.task, 'run'), earlier_path(a.task), 'none'
for path, key, made_by in (call('HGET', reuse, 'call ' .. a.fingerprint) or ''):gmatch('(%S*) (%S+) (%S*)\n') do
  if path ~= own and made_by ~= a.function_id and call('HEXISTS', reuse, path .. ' ' .. key) == 0 then
    local id = call('HGET', reuse, 'task ' .. path)
    if id and ENDED[get(id, 'state')] then return 'left' end
    found = 'pending'
  end
end
return found
