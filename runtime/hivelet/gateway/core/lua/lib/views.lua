-- Requires: core/lua/lib/tasks.lua

-- Returns a consistent snapshot of a run, with these hash fields of its root and, optionally, of each task.
local function view_of(run, run_fields, task_fields)
  local tasks = {}
  for index, id in ipairs(task_fields and call('LRANGE', P .. 'tasks:' .. run, 0, -1) or {}) do
    tasks[index] = {id, get(id, unpack(task_fields))}
  end
  local questions = {}
  for index, id in ipairs(call('ZRANGE', P .. 'questions:' .. run, 0, -1)) do
    questions[index] = call('HGET', P .. 'question:' .. id, 'body')
  end
  return {{get(run, unpack(run_fields))}, tasks, questions, call('LLEN', P .. 'log:' .. run),
    blocked_reason(run) or false}
end
