-- Starts a run, unless it exists.
-- Arguments: those of `create`, and caller, context, inputs, input_bytes, retention.
if call('EXISTS', task(a.id)) == 1 then return 0 end
call('HSET', task(a.id), 'caller', a.caller, 'context', a.context, 'inputs', a.inputs, 'retention', a.retention,
  'file_bytes', a.input_bytes)
call('PERSIST', P .. 'files:' .. a.id)
call('SADD', P .. 'runs', a.id)
create(a.id)
return 1
