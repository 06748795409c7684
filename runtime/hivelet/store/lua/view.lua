-- Reads a run at one moment.
-- Arguments: run, and tasks to list them too.
local root = {get(a.run, 'run', 'seat', 'state', 'changed', 'caller', 'context', 'outcome', 'tokens', 'usd')}
if root[1] ~= a.run then return nil end
local tasks = {}
for index, id in ipairs(a.tasks and call('LRANGE', P .. 'tasks:' .. a.run, 0, -1) or {}) do
  tasks[index] = {id, get(id, 'parent', 'name', 'seat', 'state', 'model')}
end
local last = call('XREVRANGE', P .. 'events:' .. a.run, '+', '-', 'COUNT', 1)[1]
return {root, tasks, call('HGETALL', P .. 'questions:' .. a.run), last[1]}
