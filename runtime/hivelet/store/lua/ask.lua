-- Makes a journal key wait for a person.
-- Arguments: task, fence, worker, key, header, question.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 1 then return 'ok' end
if not remember(a.task, a.key, a.header) then return 'stale' end
local run = get(a.task, 'run')
call('HSET', P .. 'questions:' .. run, a.task .. '/' .. a.key, a.question)
log(run, a.task, 'question', a.key)
signal('halt:' .. run)
return 'ok'
