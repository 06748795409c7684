-- Records what a task's tool calls and model calls were given, and how long they took. No replay reads this record.

-- Counts bytes towards the limit of a task's trace, and returns whether they fit.
local function has_trace_room(id, bytes)
  local key = P .. 'trace:' .. id
  if (call('HGET', key, 'bytes') or 0) + bytes > TRACE_BYTES then return false end
  call('HINCRBY', key, 'bytes', bytes)
  return true
end

-- Stores a content of a trace under a name that stands for it, unless it is there already.
local function keep_content(id, name, content)
  local key = P .. 'contents:' .. id
  if call('HEXISTS', key, name) == 0 and has_trace_room(id, #name + #content) then call('HSET', key, name, content) end
end

-- Records the tool call that the script is about, if it is about one. `a.call` has key, is_tool and summary, and
-- `a.call_arguments` the JSON of its arguments. With `restart` its time counts from now, as after an approval.
local function trace_tool_call(restart)
  if not a.call then return end
  local key, field = P .. 'trace:' .. a.task, 'call ' .. a.call.key
  local is_new = call('HEXISTS', key, field) == 0
  if is_new and not has_trace_room(a.task, #field + #a.call.summary) then return end
  if is_new or restart then call('HSET', key, field, digits(now_us) .. ' ' .. a.call.summary) end
  if not is_new then return end
  keep_content(a.task, 'arguments ' .. a.call.key, a.call_arguments)
  if not a.call.is_tool then return end
  local run = call('HGET', P .. 'task:' .. a.task, 'run')
  call('HINCRBY', P .. 'task:' .. a.task, 'tool_calls', 1)
  call('HINCRBY', P .. 'task:' .. run, 'all_tool_calls', 1)
end

-- Records when an effect was requested, so that steps can be shown in their order. Steps and calls have their own times.
local function trace_start(id, key)
  if not (a.call or a.seconds or a.is_hidden) then call('HSETNX', P .. 'trace:' .. id, 'at ' .. key, digits(now_us)) end
end

-- Records when a journal key got its answer. Only a step and a tool call have a time to show.
local function trace_end(id, key, outcome)
  local is_own = id == a.task and key == a.key
  local seconds = is_own and a.seconds
  if not seconds and call('HEXISTS', P .. 'trace:' .. id, 'call ' .. key) == 0 then return end
  local failed = (is_own and a.failed) or outcome:find('^{"error":{') or outcome:find('^{"value":null,"error":{')
  call('HSET', P .. 'trace:' .. id, 'end ' .. key, string.format('%d %d %s', now_us, failed and 1 or 0, seconds or ''))
end
