-- Takes a task off its worker, unless an answer that it waits for has arrived.
-- Arguments: task, fence, worker, waiting (journal keys).
if not holds(a.task, a.fence, a.worker) then return 'stale' end
if #a.waiting == 0 then return 'answered' end
for _, key in ipairs(a.waiting) do
  local function has(part) return call('HEXISTS', P .. part .. a.task, key) == 1 end
  local awaits_child = has('headers:') and not has('answers:') and not has('calls:')
  if not (awaits_child or has('asking:') or has('waits:')) then return 'answered' end
end
call('HSET', task(a.task), 'deaths', 0)
move(a.task, 'parked')
return 'ok'
