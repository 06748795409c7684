-- Reads everything that is stored about one task, except what it printed.
-- Arguments: task.
-- Requires: core/lua/lib/task_fields.lua
local decisions = {}
for _, id in ipairs(call('LRANGE', P .. 'decisions:' .. a.task, 0, -1)) do
  local found = call('XRANGE', P .. 'audit', id, id)[1]
  decisions[#decisions + 1] = found and found[2][2]
end
local task_input, outcome, entered, stopped_before = get(a.task, 'job', 'outcome', 'entered', 'stopped_before')
return {task_input, outcome, decisions, call('HGETALL', P .. 'headers:' .. a.task), call('HGETALL', P .. 'answers:' .. a.task),
  call('HGETALL', P .. 'workspace:' .. a.task), call('HGETALL', P .. 'undo:' .. a.task), entered,
  call('HGETALL', P .. 'matches:' .. a.task), stopped_before, call('EXISTS', P .. 'cursors:' .. a.task)}
