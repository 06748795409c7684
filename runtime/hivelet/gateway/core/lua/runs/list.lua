-- Reads a batch from a sorted set of runs, the highest score first. Also returns the size of the set.
-- Arguments: index, the set's name; before, a score; count; and fields, the hash fields to read of each run.
-- Requires: core/lua/lib/task_fields.lua
local rows = {}
local found = call('ZRANGE', P .. a.index, '(' .. a.before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, a.count, 'WITHSCORES')
for index = 1, #found, 2 do
  local run = found[index]
  rows[#rows + 1] = {run, tonumber(found[index + 1]), call('ZCARD', P .. 'questions:' .. run), get(run, unpack(a.fields))}
end
return {rows, call('ZCARD', P .. a.index)}
