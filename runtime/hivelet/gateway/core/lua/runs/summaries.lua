-- Reads some fields of each of these runs, after its id and its number of open questions.
-- Arguments: runs, fields.
-- Requires: core/lua/lib/task_fields.lua
local rows = {}
for index, run in ipairs(a.runs) do
  rows[index] = {run, call('ZCARD', P .. 'questions:' .. run), get(run, unpack(a.fields))}
end
return rows
