-- Answers an open question. A run's own question has the empty key.
-- Arguments: id, and either by and met (the needs that this yes meets), or outcome: of a no, or of an answer in words.
-- Such an answer also has turn.
-- Requires: core/lua/lib/tasks.lua
local question = P .. 'question:' .. a.id
local id, key, header, subject, needs = unpack(call('HMGET', question, 'task', 'key', 'header', 'subject', 'needs'))
if not id or (a.met and tonumber(call('ZSCORE', P .. 'questions', a.id)) <= now) then return 0 end
local run = get(id, 'run')
if a.turn then call('RPUSH', P .. 'turns:' .. run, a.turn) end
if a.turn and get(id, 'tainted') and get(run, 'said') then call('HSET', P .. 'steps:' .. run, 'tainted', 1) end
audit()
local by = {}
if a.met then
  for _, need in ipairs(a.met) do call('HSETNX', question, 'yes:' .. need, a.by) end
  for need = 0, needs - 1 do
    by[need + 1] = call('HGET', question, 'yes:' .. need)
    if not by[need + 1] then return 1 end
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
elseif key == '' then
  finish(id, 'rejected', a.outcome)
elseif journal_write(id, key, header) then
  answer(id, key, a.outcome)
end
return 1
