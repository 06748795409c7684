-- Reads a batch of all runs, the newest first.
-- Arguments: before (a score).
local rows = {}
local found = call('ZRANGE', P .. 'started', '(' .. a.before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 200, 'WITHSCORES')
for index = 1, #found, 2 do
  local run = found[index]
  rows[#rows + 1] = {run, tonumber(found[index + 1]), call('ZCARD', P .. 'questions:' .. run),
    get(run, 'state', 'seat', 'caller', 'title', 'reason', 'changed', 'tokens', 'usd', 'retry_of', 'retried_as')}
end
return rows
