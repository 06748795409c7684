-- Extends a gateway's claim on a tool call that is still running.
-- Arguments: task, key, ms.
call('ZADD', P .. 'calls', 'XX', now + a.ms, a.task .. '/' .. a.key)
