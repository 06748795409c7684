-- Reads a run at one moment.
-- Arguments: run, and tasks to list them too.
local root = {get(a.run, 'run', 'seat', 'state', 'changed', 'caller', 'context', 'outcome', 'tokens', 'usd', 'asked',
  'open', 'route', 'title', 'retry_of', 'retried_as')}
if root[1] ~= a.run then return nil end
local tasks = {}
for index, id in ipairs(a.tasks and call('LRANGE', P .. 'tasks:' .. a.run, 0, -1) or {}) do
  tasks[index] = {id, get(id, 'parent', 'name', 'seat', 'state', 'model', 'progress', 'tainted', 'buried', 'choice',
    'detours', 'born', 'started', 'changed', 'fence', 'tokens', 'usd', 'reason', 'why', 'planned', 'key', 'printed',
    'notes')}
end
local questions = {}
for index, id in ipairs(call('ZRANGE', P .. 'questions:' .. a.run, 0, -1)) do
  questions[index] = call('HGET', P .. 'question:' .. id, 'body')
end
return {root, tasks, questions, call('LLEN', P .. 'log:' .. a.run), holdup(a.run) or false}
