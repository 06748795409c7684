-- Replaces the journal entries of a branch, and of the branches within it, with one entry at the branch's first key.
-- Their waits end, and their children are canceled.
-- Returns 'recheck' if the worker should release the task, so that code which could not replay it may try again.
-- Arguments: task, fence, worker, key, header, outcome; and changed, which maps each path to its file.
-- Requires: core/lua/lib/tasks.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local id, path = a.task, a.key:match('^(.*%.)') or ''
if call('HGET', P .. 'answers:' .. id, a.key) == a.outcome then return 'ok' end
local function each_key(part, visit)
  for _, field in ipairs(call('HKEYS', P .. part .. id)) do
    if field:sub(1, #path) == path then visit(field) end
  end
end

for _, child in ipairs(call('SMEMBERS', P .. 'children:' .. id)) do
  local key = get(child, 'key')
  if key and key:sub(1, #path) == path then
    call('HDEL', task(child), 'key')
    cancel(child, failure('Canceled', 'The task that started it has continued as new.'))
  end
end
each_key('asking:', function(key) close_request(call('HGET', P .. 'asking:' .. id, key)) end)
each_key('calls:', function(key) end_call(id, key) end)
each_key('waits:', function(key) end_wait(id, key) end)
for _, part in ipairs({'approvals:', 'replies:', 'following:'}) do
  each_key(part, function(field) call('HDEL', P .. part .. id, field) end)
end

local function remove(part, field)
  local bytes = call('HSTRLEN', P .. part .. id, field)
  return call('HDEL', P .. part .. id, field) * (#field + bytes)
end
local journal_bytes, trace_bytes = 0, 0
each_key('answers:', function(key) journal_bytes = journal_bytes + remove('answers:', key) end)
each_key('headers:', function(key)
  journal_bytes = journal_bytes + remove('headers:', key)
  trace_bytes = trace_bytes + remove('trace:', 'call ' .. key) + remove('contents:', 'arguments ' .. key)
  call('HDEL', P .. 'trace:' .. id, 'at ' .. key, 'end ' .. key)
end)
if trace_bytes > 0 then call('HINCRBY', P .. 'trace:' .. id, 'bytes', -trace_bytes) end
call('HSET', task(id), 'journal_bytes', math.max((get(id, 'journal_bytes') or 0) - journal_bytes, 0))
if not journal_write(id, a.key, a.header, a.outcome) then return 'stale' end
for name, file in pairs(a.changed) do
  call('HDEL', P .. 'undo:' .. id, name)
  call('HSET', P .. 'workspace:' .. id, name, file)
end
-- A version gets only one such check, because one that fails may cost a worker or a minute.
local misfit, rechecked = get(id, 'misfit', 'rechecked')
if not misfit or misfit == rechecked then return 'ok' end
call('HSET', task(id), 'rechecked', misfit)
call('HDEL', task(id), 'misfit')
return 'recheck'
