-- Answers an open question. The question of whether a run may start has the empty journal key.
-- Arguments: id; for an approval, by and met (the indexes of the requirements that it meets); for a refusal, outcome;
-- for either, decision, which the run shows afterwards; and for a text answer, outcome and turn.
-- Requires: core/lua/lib/tasks.lua
local question = P .. 'question:' .. a.id
local id, key, header, subject, required = unpack(call('HMGET', question, 'task', 'key', 'header', 'subject', 'needs'))
if not id or (a.met and tonumber(call('ZSCORE', P .. 'questions', a.id)) <= now) then return 0 end
local run = get(id, 'run')
if a.turn then call('RPUSH', P .. 'turns:' .. run, a.turn) end
if a.turn and get(id, 'tainted') and get(run, 'said') then call('HSET', P .. 'steps:' .. run, 'tainted', 1) end
audit()
if a.decision and call('RPUSH', P .. 'decided:' .. run, a.decision) > TASK_DECISIONS then call('LPOP', P .. 'decided:' .. run) end
local by = {}
if a.met then
  for _, index in ipairs(a.met) do call('HSETNX', question, 'yes:' .. index, a.by) end
  for index = 0, required - 1 do
    by[index + 1] = call('HGET', question, 'yes:' .. index)
    if not by[index + 1] then return 1 end
  end
end
close_request(a.id)
log(run, id, 'reply', a.id)
push(run)
if a.met then
  call('HSET', P .. 'approvals:' .. id, key, subject, key .. ' by', cjson.encode(by))
  call('HDEL', P .. 'approvals:' .. id, key .. ' fence')
  if key == '' then call('HDEL', task(id), 'unapproved') end
  if get(id, 'behind') then start_next_turn(id) else wake(id, key) end
elseif call('HEXISTS', P .. 'calls:' .. id, key) == 1 then
  -- A tool asked this in the middle of its call, and the gateway that makes the call passes the answer on.
  call('HSET', P .. 'approvals:' .. id, key .. ' answered', a.id, key .. ' answer', a.outcome)
  wake(id, key)
elseif key == '' then
  finish(id, 'rejected', a.outcome)
elseif journal_write(id, key, header) then
  answer(id, key, a.outcome)
end
return 1
