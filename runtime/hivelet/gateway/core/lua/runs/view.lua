-- Reads a consistent snapshot of a run.
-- Arguments: run; run_fields, the hash fields to read of its root; and task_fields, to read those of each task too.
-- Requires: core/lua/lib/tasks.lua
if get(a.run, 'run') ~= a.run then return nil end
local tasks = {}
for index, id in ipairs(a.task_fields and call('LRANGE', P .. 'tasks:' .. a.run, 0, -1) or {}) do
  tasks[index] = {id, get(id, unpack(a.task_fields))}
end
local questions = {}
for index, id in ipairs(call('ZRANGE', P .. 'questions:' .. a.run, 0, -1)) do
  questions[index] = call('HGET', P .. 'question:' .. id, 'body')
end
return {{get(a.run, unpack(a.run_fields))}, tasks, questions, call('LLEN', P .. 'log:' .. a.run),
  blocked_reason(a.run) or false}
