-- Starts a run. It starts nothing if the run exists, or if it would retry a run that already has a retry. It refuses
-- the run if too many tasks are queued: `most` in the namespace, or half as many for the run's target.
-- Arguments: those of `create`, and caller, context, message, inputs, input_bytes, retention, most, title,
-- search_line; and optionally question, to wait for an approval, or outcome, to be rejected; push, an id and a config;
-- and conversation, as for `open_context`, with said, this turn's first message; and retry_of, with earlier,
-- earlier_calls and personal; and once, a hash and a field that gets the run's id, and that must not be set yet.
-- With `catalog`, it returns 'outdated' if the guardian has used a version of the catalog that was replaced.
-- Requires: core/lua/lib/tasks.lua
if call('EXISTS', task(a.id)) == 1 then return 0 end
if a.catalog and a.catalog ~= (call('GET', P .. 'catalog:version') or a.catalog) then return 'outdated' end
local long = a.said and a.said:match('^{"long":"([^"]+)"')
local function refuse(why)
  if long then call('HDEL', P .. 'long:' .. a.conversation.key, long) end
  return why
end
-- The same request was sent twice, and refusing the other copy has just deleted the long message that both refer to.
if long and call('HEXISTS', P .. 'long:' .. a.conversation.key, long) == 0 then return 'target' end
if a.retry_of and get(a.retry_of, 'retried_as') then return refuse(0) end
if a.once and call('HEXISTS', P .. a.once[1], a.once[2]) == 1 then return refuse(0) end
local zombies = P .. 'queue:' .. a.pool:match('^[^/]*') .. '/zombie'
if call('ZCARD', P .. 'queue:' .. a.pool) + call('ZCARD', zombies) >= a.most / 2 then return refuse('target') end
if tonumber(call('HGET', P .. 'load', '') or 0) >= a.most then return refuse('namespace') end
local open_turns = a.conversation and P .. 'line:' .. a.conversation.key
if open_turns and call('LLEN', open_turns) >= OPEN_TURNS then return refuse('conversation') end
audit()
call('HSET', task(a.id), 'caller', a.caller, 'context', a.context, 'inputs', a.inputs, 'retention', a.retention,
  'file_bytes', a.input_bytes, 'message', a.message, 'title', a.title)
append(P .. 'started', a.id)
index_run(a.id, a.search_line)
if a.once and not a.outcome then call('HSET', P .. a.once[1], a.once[2], a.id) end
if a.retry_of then
  call('HSET', task(a.id), 'retry_of', a.retry_of, 'personal', a.personal and 1 or 0)
  if call('EXISTS', task(a.retry_of)) == 1 then call('HSET', task(a.retry_of), 'retried_as', a.id) end
  for path, finished in pairs(a.earlier) do call('HSET', P .. 'earlier:' .. a.id, path, finished) end
  for fingerprint, places in pairs(a.earlier_calls) do call('HSET', P .. 'reuse:' .. a.id, 'call ' .. fingerprint, places) end
  call('COPY', P .. 'working:' .. a.retry_of, P .. 'working:' .. a.id)
  call('PERSIST', P .. 'working:' .. a.id)
end
call('PERSIST', P .. 'files:' .. a.id)
call('SADD', P .. 'runs', a.id)
local behind = open_turns and (a.question or call('EXISTS', open_turns) == 1)
if a.question or behind then call('HSET', task(a.id), 'stopped_at', now) end
create(a, a.id, nil, nil, (a.question or behind) and 'parked')
if open_turns then
  local place = call('RPUSH', P .. 'thread:' .. a.conversation.key, placeholder(a.id)) - 1
  call('HSET', task(a.id), 'conversation', a.conversation.key, 'place', place, 'said', a.said)
  if behind then call('HSET', task(a.id), 'behind', 1) end
  if a.question or a.outcome then call('HSET', task(a.id), 'unapproved', 1) end
  call('RPUSH', open_turns, a.id)
  begin_chat_turn(a.conversation.key, a.id, a.title, a.conversation.is_named)
  open_context(a.conversation, a.conversation.is_kept)
end
if a.push then call('HSET', P .. 'push:' .. a.id, unpack(a.push)) end
if a.question then open_request(a.id, '') end
if a.outcome then finish(a.id, 'rejected', a.outcome) end
if behind then start_next_turn(a.id) end
return 1
