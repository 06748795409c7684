-- Reads a batch of one caller's runs, the last changed first.
-- Arguments: seat, caller, before (a score).
local listed, rows = P .. 'listed:' .. a.seat .. ' ' .. a.caller, {}
local found = call('ZRANGE', listed, '(' .. a.before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 500, 'WITHSCORES')
for index = 1, #found, 2 do
  local run = found[index]
  rows[#rows + 1] = {run, tonumber(found[index + 1]), call('ZCARD', P .. 'questions:' .. run), get(run, 'state', 'context', 'changed')}
end
return {rows, call('ZCARD', listed)}
