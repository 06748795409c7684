-- Says that a gateway is still at a tool call.
-- Arguments: task, key, ms.
call('ZADD', P .. 'calls', 'XX', now + a.ms, a.task .. '/' .. a.key)
