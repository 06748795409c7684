-- Creates, answers, cancels and ends tasks.
-- Requires: core/lua/lib/search.lua
-- Requires: core/lua/lib/waits.lua

local finish
-- Writes a journal key's header, its answer, or both. If the journal is full, it fails the task and returns false.
local function journal_write(id, key, header, outcome)
  local bytes = call('HINCRBY', task(id), 'journal_bytes', #key + #(header or '') + #(outcome or ''))
  if bytes > JOURNAL_BYTES or (header and call('HLEN', P .. 'headers:' .. id) >= JOURNAL_ENTRIES) then
    revoke(id)
    finish(id, 'failed', failure('TooLarge', string.format(
      "A task's journal holds %d entries or %d MiB. Use `ctx.continue_as_new` or child tasks, and pass large data as files.",
      JOURNAL_ENTRIES, JOURNAL_BYTES / 1048576)))
    return false
  end
  if header then
    call('HSET', P .. 'headers:' .. id, key, header)
    trace_start(id, key)
  end
  if id == a.task then trace_tool_call() end
  if outcome then
    call('HSET', P .. 'answers:' .. id, key, outcome)
    trace_end(id, key, outcome)
  end
  -- The task has made progress, so it did not cause the earlier worker deaths, or it has got past their cause.
  call('HSET', task(id), 'deaths', 0, 'since', now_us)
  end_trial(id)
  return true
end

local function answer(id, key, outcome)
  end_wait(id, key)
  local state, ending = get(id, 'state', 'ending')
  if ENDED[state] or ending or not journal_write(id, key, nil, outcome) then return end
  wake(id, key)
  wake_follower(id, key)
end

local function expire_run(run)
  local retention, pool, caller = get(run, 'retention', 'seat', 'caller')
  local function expire(id, parts)
    for index, part in ipairs(parts) do parts[index] = P .. part .. id end
    -- Most runs have none of the rarer keys, which one call can tell.
    if call('EXISTS', unpack(parts)) == 0 then return end
    for _, key in ipairs(parts) do call('PEXPIRE', key, retention) end
  end
  for _, id in ipairs(call('LRANGE', P .. 'tasks:' .. run, 0, -1)) do
    expire(id, {'task:', 'headers:', 'answers:', 'decisions:', 'trace:'})
    expire(id, {'workspace:', 'plan:', 'taints:', 'approvals:', 'output:', 'undo:', 'matches:', 'contents:',
      'cursors:'})
  end
  expire(run, {'tasks:', 'log:'})
  expire(run, {'turns:', 'push:', 'tries:', 'working:', 'earlier:', 'reuse:', 'decided:'})
  call('SREM', P .. 'runs', run)
  expire_files(run)
  schedule('expiring', now + retention, table.concat({run, pool, caller}, ' '))
end

-- Stores an event whose handler did not complete as a dead letter.
local function dead_letter(id, outcome)
  local pool, task_input, tainted, task_config = get(id, 'seat', 'job', 'tainted', 'brief')
  local origin = cjson.decode(task_config).origin
  local caller = (origin.first_caller or '') ~= '' and origin.first_caller or origin.name
  call('HSET', P .. 'dead:' .. id, 'caller', caller, 'user', origin.user or '')
  if origin.anonymous then call('HSET', P .. 'dead:' .. id, 'anonymous', 1) end
  call('HSET', P .. 'dead:' .. id, 'seat', pool, 'job', task_input, 'outcome', outcome, 'tainted', tainted or 0, 'time', now)
  call('PEXPIRE', P .. 'dead:' .. id, DEAD_LETTER_SECONDS * 1000)
  append(P .. 'dead', id)
  local error = cjson.decode(outcome).error
  call('HSET', task(id), 'buried', error.reason .. ': ' .. error.message)
  if call('ZCARD', P .. 'dead') > DEAD_LETTERS then call('DEL', P .. 'dead:' .. call('ZPOPMIN', P .. 'dead')[1]) end
end

-- Returns whether a handler's outcome is the reply to a request. The first handler to complete provides the reply. If
-- all of them fail, the last one does.
local function is_reply(parent, key, state)
  local stored = call('HGET', P .. 'waits:' .. parent, key)
  if not stored then return false end
  local left = cjson.decode(stored).repliers - 1
  call('HSET', P .. 'waits:' .. parent, key, cjson.encode({repliers = left}))
  return state == 'completed' or left == 0
end

-- Ends a task that is being canceled, once its code and its children have stopped.
local function finish_cancel(id)
  local state, ending, run, open = get(id, 'state', 'ending', 'run', 'open')
  if not ending or ENDED[state] or state == 'running' then return end
  if call('EXISTS', P .. 'children:' .. id) == 0 and (id ~= run or open == '1') then finish(id, 'canceled', ending) end
end

-- Begins to cancel a task, after which the gateway refuses its effects. The task ends once its own code and its
-- children's code have stopped.
local function cancel(id, outcome)
  local state, ending, run, deadline = get(id, 'state', 'ending', 'run', 'deadline')
  if not state or ENDED[state] or ending then return end
  call('HSET', task(id), 'ending', outcome)
  schedule('deadlines', now + deadline - clock(run), id, 'NX')
  set_idle(id, false)
  revoke(id)
  end_waits(id)
  signal('halt:' .. id)
  for _, child in ipairs(call('SMEMBERS', P .. 'children:' .. id)) do
    cancel(child, failure('Canceled', 'The task that started it has ended.'))
  end
  finish_cancel(id)
  if get(id, 'state') == 'queued' then move(id, 'parked') end
end

-- Records that the code of a task that is being canceled has stopped.
local function confirm_cancel(id)
  move(id, 'parked')
  finish_cancel(id)
end

-- Ends a task, cancels its children, and answers its parent. `reply` is as for `end_turns`.
finish = function(id, state, outcome, reply)
  local old, pool, run, parent, key, handler, sandbox = get(id, 'state', 'seat', 'run', 'parent', 'key', 'handler', 'sandbox')
  if not old or ENDED[old] then return end
  call('HSET', task(id), 'outcome', outcome)
  move(id, state)
  if state ~= 'completed' then
    local parses, decoded = pcall(cjson.decode, outcome)
    if parses then call('HSET', task(id), 'reason', decoded.error.reason, 'why', decoded.error.message) end
  end
  ended[#ended + 1] = {id, now_us, get(id, 'run', 'parent', 'name', 'seat', 'state', 'reason', 'born', 'started', 'pod',
    'fence')}
  call('ZREM', P .. 'deadlines', id)
  call('SREM', P .. 'open:' .. pool, id)
  call('DEL', P .. 'following:' .. id, P .. 'replies:' .. id)
  set_code(id)
  end_waits(id)
  for _, child in ipairs(call('SMEMBERS', P .. 'children:' .. id)) do
    cancel(child, failure('Canceled', 'The task that started it has ended.'))
  end
  keep_workspace(id)
  if sandbox and state == 'completed' then keep_unreported_files(id, outcome) end
  if id == run and state ~= 'completed' then note_left_files(run) end
  if id == run then index_end(run, state) end
  end_turns(id, reply)
  signal('halt:' .. id)
  if parent then call('SREM', P .. (handler and 'detached:' .. run or 'children:' .. parent), id) end
  if key and (not handler or is_reply(parent, key, state)) then
    local tainted, planned = get(id, 'tainted', 'planned')
    if tainted then
      call('HSET', task(parent), 'tainted', 1)
      if planned then call('SADD', P .. 'taints:' .. parent, planned) end
    end
    answer(parent, key, outcome)
  elseif handler and not key and state ~= 'completed' then
    dead_letter(id, outcome)
  end
  if call('HINCRBY', task(run), 'open', -1) == 0 then return expire_run(run) end
  if parent then
    finish_cancel(parent)
    finish_cancel(run)
  end
end

-- Handles a worker that died while running this task, or before it could claim it. The task is queued again, unless the
-- death is `final` or keeps happening. With `shared` the worker had other tasks too, and any of them may be the cause.
-- After two deaths with no progress a task is a suspect: claim.lua runs it apart, and it fails only if it dies alone.
local function handle_worker_death(id, reason, message, final, shared)
  revoke(id)
  if final then return finish(id, 'failed', failure(reason, message)) end
  local deaths, since = call('HINCRBY', task(id), 'deaths', 1), tonumber(get(id, 'since') or now_us)
  if deaths >= ATTEMPTS and not shared then
    for _, other in ipairs(call('ZRANGE', P .. 'queue:' .. queue_of(id), '-inf', '(0', 'BYSCORE')) do
      call('HSET', task(other), 'deaths', 0)
    end
    finish(id, 'failed', failure(reason, string.format('Gave up after %d attempts. %s', deaths, message)))
  elseif get(id, 'state') == 'running' then
    call('HSET', task(id), 'lasted', math.ceil((now_us - since) / 1000))
    -- The task that began last is the likeliest cause. So it starts last again, and is the first suspect to be tried.
    move(id, 'queued', digits(deaths >= ATTEMPTS - 1 and -since or since))
  end
end

-- Creates a task. `new` has id, pool, name, task_config and task_input, and optionally ms and the other fields below.
-- `key` is the key in the parent's journal that receives the task's outcome.
local function create(new, run, parent, key, state)
  local id = new.id
  local fields = {'run', run, 'seat', new.pool, 'name', new.name, 'brief', new.task_config, 'job', new.task_input, 'fence', 0}
  local function set(field, value)
    if value then fields[#fields + 1], fields[#fields + 2] = field, value end
  end
  for _, field in ipairs({'tasks_limit', 'tokens_limit', 'usd_limit', 'tainted', 'planned', 'handler', 'is_turn',
    'sandbox', 'earlier_key', 'unmatched_calls', 'failed_try', 'instructions'}) do
    set(field, new[field])
  end
  set('voice', new.stream_owner)
  set('ms', parent and new.ms)
  set('key', key)
  set('parent', parent)
  local inherited = math.huge
  if parent then
    call('SADD', P .. (new.handler and 'detached:' .. run or 'children:' .. parent), id)
    -- A sandbox's call is a tool call to the user, so it does not count against `budget.tasks`.
    if not new.sandbox then each_ancestor(parent, function(each) call('HINCRBY', task(each), 'tasks', 1) end) end
    inherited = tonumber((get(parent, 'deadline')))
    index_agent(run, new.pool:match('^[^/]*'))
  end
  local deadline = math.min(inherited, new.ms and clock(run) + new.ms or math.huge)
  set('born', math.max(now_us - 1, call('GET', P .. 'published') or 0))
  set('events_since', new.failed_try and events_since(new.failed_try))
  call('HSET', task(id), 'deadline', deadline, unpack(fields))
  if deadline < inherited or new.handler then schedule('deadlines', now + deadline - clock(run), id) end
  call('RPUSH', P .. 'tasks:' .. run, id)
  link_decision(id)
  call('SADD', P .. 'open:' .. new.pool, id)
  call('HINCRBY', task(run), 'open', 1)
  move(id, (new.outcome and 'parked') or state or 'queued')
end

-- Returns the task whose running attempt a zombie is bound to, if any, and whether it was ever bound or retired.
local function bound_to(pool, zombie)
  local binding = call('GET', P .. 'zombie:' .. zombie)
  local id, fence = (binding or ''):match('^(%S+) (%d+)$')
  return id and holds_lease(id, fence, pool .. ':' .. zombie) and id, binding
end

-- Returns the reason and the message that say why a task, or one of its descendants, cannot get a worker.
local function blocked_reason(id)
  if call('EXISTS', P .. 'blocked') == 0 then return nil end
  local state, name = get(id, 'state', 'name')
  local why = state == 'queued' and call('HGET', P .. 'blocked', queue_of(id))
  if why then
    why = cjson.decode(why)
    return {why.reason, string.format('Task `%s` cannot start. %s', name, why.message)}
  end
  for _, child in ipairs(call('SMEMBERS', P .. 'children:' .. id)) do
    why = blocked_reason(child)
    if why then return why end
  end
end
