-- Notes why an agent's code does not load or, without an error, that it does. Only the current version counts.
-- Arguments: agent, version, and optionally error.
if (call('HGET', P .. 'versions:current', a.agent) or a.version) ~= a.version then return end
if not a.error then return call('HDEL', P .. 'load_errors', a.agent) end
call('HSET', P .. 'load_errors', a.agent, a.version .. ' ' .. a.error)
