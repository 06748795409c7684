-- Gives a person's answer to an open question.
-- Arguments: run, question ("TASK/KEY"), outcome.
if call('HDEL', P .. 'questions:' .. a.run, a.question) == 0 then return 0 end
local id, key = a.question:match('^(.-)/(.*)$')
log(a.run, id, 'reply', key)
answer(id, key, a.outcome)
return 1
