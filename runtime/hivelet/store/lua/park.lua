-- Takes a task off its worker, unless an answer that it waits for has arrived.
-- Arguments: task, fence, worker, waiting (journal keys).
if not holds(a.task, a.fence, a.worker) then return 'stale' end
if #a.waiting == 0 then return 'answered' end
for _, key in ipairs(a.waiting) do
  local pending = call('HEXISTS', P .. 'headers:' .. a.task, key) - call('HEXISTS', P .. 'answers:' .. a.task, key)
  if pending ~= 1 then return 'answered' end
end
call('HSET', task(a.task), 'deaths', 0)
move(a.task, 'parked')
return 'ok'
