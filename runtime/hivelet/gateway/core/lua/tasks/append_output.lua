-- Adds to a task's output, and drops its oldest part once that is over the limit.
-- Arguments: task, fence, worker, number (of this part, in this attempt), text, most (bytes).
-- Requires: core/lua/lib/task_fields.lua
if not leased(a.task, a.fence, a.worker) then return 'stale' end
local key, part = P .. 'output:' .. a.task, a.fence .. ' ' .. a.number
if get(a.task, 'part') == part then return 'ok' end
local entry = cjson.encode({digits(now_us), a.fence, a.text})
local parts, bytes = call('RPUSH', key, entry), call('HINCRBY', task(a.task), 'output_bytes', #entry)
while parts > 1 and bytes > a.most do
  parts, bytes = parts - 1, call('HINCRBY', task(a.task), 'output_bytes', -#call('LPOP', key))
end
call('HSET', task(a.task), 'part', part, 'printed', now_us)
return 'ok'
