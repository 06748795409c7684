-- Starts a run, unless it exists, or too many tasks are queued: `most` in all, or half as many for its target.
-- Arguments: those of `create`, and caller, context, message, inputs, input_bytes, retention, most, title; and perhaps
-- question, to wait for a yes, or outcome, to be rejected; push, an id and a config;
-- and conversation, as for `open_context`, with said, this turn's first message; and retry_of, with earlier.
if call('EXISTS', task(a.id)) == 1 then return 0 end
local zombies = P .. 'queue:' .. a.seat:match('^[^/]*') .. '/zombie'
if call('ZCARD', P .. 'queue:' .. a.seat) + call('ZCARD', zombies) >= a.most / 2 then return 'target' end
if tonumber(call('HGET', P .. 'load', '') or 0) >= a.most then return 'namespace' end
audit()
call('HSET', task(a.id), 'caller', a.caller, 'context', a.context, 'inputs', a.inputs, 'retention', a.retention,
  'file_bytes', a.input_bytes, 'message', a.message, 'title', a.title)
append(P .. 'started', a.id)
if a.retry_of then
  call('HSET', task(a.id), 'retry_of', a.retry_of)
  for path, finished in pairs(a.earlier) do call('HSET', P .. 'earlier:' .. a.id, path, finished) end
  call('COPY', P .. 'working:' .. a.retry_of, P .. 'working:' .. a.id)
  call('PERSIST', P .. 'working:' .. a.id)
end
call('PERSIST', P .. 'files:' .. a.id)
call('SADD', P .. 'runs', a.id)
if a.question then call('HSET', task(a.id), 'stopped_at', now) end
create(a, a.id, nil, nil, a.question and 'parked')
if a.conversation and not a.outcome then
  open_context(a.conversation)
  call('HSET', task(a.id), 'conversation', a.conversation.key, 'said', a.said)
end
if a.push then call('HSET', P .. 'push:' .. a.id, unpack(a.push)) end
if a.question then pose(a.id, '') end
if a.outcome then finish(a.id, 'rejected', a.outcome) end
return 1
