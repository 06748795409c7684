-- Shared by every script. KEYS[1] is the tenant's key prefix, and ARGV[1] is a JSON object of named arguments.
-- Users' JSON stays an opaque string: cjson would turn [] into {} and round long integers.
-- The client may send a script twice, and an error undoes nothing: check first, then write.
--
--   task:ID        hash    state, lease, taint, outcome, and its subtree's budget; a root's also has its run's clock
--   headers:ID     hash    journal key -> what was asked
--   answers:ID     hash    journal key -> how it ended
--   workspace:ID   hash    path -> file, or null once deleted
--   plan:ID        hash    plan task id -> plan task
--   taints:ID      set     ids of the plan's tasks that ended tainted
--   asking:ID      hash    journal key -> its open question
--   approvals:ID   hash    journal key -> what a yes covers; "KEY by" -> who said it; "KEY fence" -> who used it
--   calls:ID       hash    journal key -> "once" or "again", while a gateway calls that tool
--   children:ID    set     unfinished children
--   tasks:RUN      list    the run's tasks, oldest first
--   events:RUN     stream  the run's event log
--   files:RUN      hash    digest -> content
--   questions:RUN  zset    the run's open questions, oldest first
--   question:ID    hash    where it was asked, its body, and the yeses so far
--   questions      zset    open questions, by expiry
--   notices        zset    open questions, by the time to notify of them
--   calls          zset    "TASK/KEY" of tool calls in flight, by the time that their gateway counts as dead
--   reserved:ID    hash    what one model attempt holds of its budgets
--   reservations   zset    those, by the time that they are paid in full
--   day:N          hash    what the namespace used and holds on a UTC day
--   rate           zset    the last minute's runs
--   audit          stream  decisions, with the ids 0-1, 0-2 and so on
--   seals          stream  signed hashes of them, each with its last record's id
--   queue:SEAT     zset    tasks that await a worker, by arrival
--   open:SEAT      set     unfinished tasks
--   runs           set     unfinished runs
--   leases         zset    running tasks, by the time that their lease ends
--   deadlines      zset    tasks, by the time to look at their deadline
--   zombie:ID      string  "TASK FENCE" of the one attempt that a zombie is bound to, or "retired"

local P = KEYS[1]
local a = cjson.decode(ARGV[1])
local call = redis.call
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)
local ENDED = {completed = true, failed = true, rejected = true, canceled = true}
local ACTIVE = {queued = 1, running = 1}

local topics, signalled = {}, {}
local function signal(topic)
  if not signalled[topic] then
    signalled[topic] = true
    topics[#topics + 1] = topic
  end
end

local function task(id) return P .. 'task:' .. id end
local function get(id, ...) return unpack(call('HMGET', task(id), ...)) end
local function failure(reason, message) return cjson.encode({error = {reason = reason, message = message}}) end

local function log(run, id, kind, text)
  call('XADD', P .. 'events:' .. run, '*', 'task', id, 'kind', kind, 'text', text)
  signal('events:' .. run)
end

local function holds(id, fence, worker)
  local state, current, holder = get(id, 'state', 'fence', 'worker')
  return state == 'running' and tonumber(current) == tonumber(fence) and holder == worker
end

-- A run's clock stops while none of its tasks is queued or running: then all of it waits for the outside.
local function clock(run)
  local stopped, stopped_at = get(run, 'stopped', 'stopped_at')
  return tonumber(stopped_at or now) - tonumber(stopped or 0)
end

local function count_active(run, change)
  if change == 0 then return end
  local active = call('HINCRBY', task(run), 'active', change)
  local stopped_at = get(run, 'stopped_at')
  if active == 0 then
    call('HSET', task(run), 'stopped_at', now)
  elseif stopped_at then
    call('HINCRBY', task(run), 'stopped', now - stopped_at)
    call('HDEL', task(run), 'stopped_at')
  end
end

-- The one place where a task's state changes.
local function move(id, state)
  local old, seat, run = get(id, 'state', 'seat', 'run')
  if old == 'queued' then call('ZREM', P .. 'queue:' .. seat, id) end
  if old == 'running' then call('ZREM', P .. 'leases', id) end
  if state == 'queued' then
    call('ZADD', P .. 'queue:' .. seat, now_us, id)
    signal('queue:' .. seat)
  end
  call('HSET', task(id), 'state', state, 'changed', now)
  count_active(run, (ACTIVE[state] or 0) - (ACTIVE[old] or 0))
  log(run, id, 'state', state)
  signal('demand:' .. seat)
end

local function revoke(id)
  local state, worker = get(id, 'state', 'worker')
  if state == 'running' then signal('worker:' .. worker) end
end

-- Calls `visit` on a task and on each of its ancestors.
local function upward(id, visit)
  while id do
    visit(id)
    id = get(id, 'parent')
  end
end

-- What is left of 'tasks', 'tokens' or 'usd' for a task. Dollars are counted in billionths.
local function left_of(what, id)
  local left = math.huge
  upward(id, function(each)
    local limit, used = get(each, what .. '_limit', what)
    if limit then left = math.min(left, limit - (used or 0)) end
  end)
  return left
end

-- Stores the decision behind this transition. Call it before any other write: a yes that is not stored is no yes.
local audited = 0
local function audit()
  if not a.audit or audited == 1 then return end
  if type(redis.pcall('XADD', P .. 'audit', '0-*', 'record', a.audit)) == 'table' and a.must_audit then
    error({err = 'UNAUDITED'})
  end
  audited = 1
  if a.uses_yes then call('HSET', P .. 'approvals:' .. a.task, a.key .. ' fence', a.fence) end
end

-- Calls `visit` on the key of each budget that a task's model calls count against.
local function accounts(id, day, visit)
  upward(id, function(each) visit(task(each)) end)
  visit(P .. 'day:' .. day)
end

-- Turns a reservation into what was used, or into all of it when that is not known.
local function settle(reservation, tokens, usd)
  local key = P .. 'reserved:' .. reservation
  local id, day, held_tokens, held_usd = unpack(call('HMGET', key, 'task', 'day', 'tokens', 'usd'))
  if not id then return end
  accounts(id, day, function(account)
    if call('EXISTS', account) == 0 then return end
    for what, amounts in pairs({tokens = {held_tokens, tokens}, usd = {held_usd, usd}}) do
      call('HINCRBY', account, what .. '_held', 0 - amounts[1])
      call('HINCRBY', account, what, amounts[2] or amounts[1])
    end
  end)
  call('DEL', key)
  call('ZREM', P .. 'reservations', reservation)
  signal('settled')
end

-- Opens `a.question`, which has: id, body, subject, needs (their number), ms, and notify.
local function pose(id, key)
  local run, question = get(id, 'run'), a.question
  call('HSET', P .. 'question:' .. question.id, 'task', id, 'key', key, 'header', a.header or '',
    'body', question.body, 'subject', question.subject, 'needs', question.needs)
  call('HSET', P .. 'asking:' .. id, key, question.id)
  call('ZADD', P .. 'questions:' .. run, now_us, question.id)
  call('ZADD', P .. 'questions', now + question.ms, question.id)
  if question.notify then call('ZADD', P .. 'notices', now, question.id) end
  call('HINCRBY', task(run), 'asked', 1)
  log(run, id, 'question', question.id)
  signal('halt:' .. run)
end

local function withdraw(question)
  local id, key = unpack(call('HMGET', P .. 'question:' .. question, 'task', 'key'))
  call('DEL', P .. 'question:' .. question)
  call('HDEL', P .. 'asking:' .. id, key)
  for _, index in ipairs({'questions:' .. get(id, 'run'), 'questions', 'notices'}) do
    call('ZREM', P .. index, question)
  end
end

local function end_call(id, key)
  call('HDEL', P .. 'calls:' .. id, key)
  call('ZREM', P .. 'calls', id .. '/' .. key)
end

local finish

-- Writes a journal key's header, its answer, or both. False: the journal is full, and the task has failed.
local function remember(id, key, header, outcome)
  local bytes = call('HINCRBY', task(id), 'journal_bytes', #key + #(header or '') + #(outcome or ''))
  if bytes > JOURNAL_BYTES or (header and call('HLEN', P .. 'headers:' .. id) >= JOURNAL_ENTRIES) then
    revoke(id)
    finish(id, 'failed', failure('TooLarge', string.format(
      "A task's journal holds %d entries or %d MiB. Split the work into child tasks, and pass large data as files.",
      JOURNAL_ENTRIES, JOURNAL_BYTES / 1048576)))
    return false
  end
  if header then call('HSET', P .. 'headers:' .. id, key, header) end
  if outcome then call('HSET', P .. 'answers:' .. id, key, outcome) end
  -- Progress: the deaths before it were not this task's doing, or are past.
  call('HSET', task(id), 'deaths', 0)
  return true
end

local function wake(id, key)
  if get(id, 'state') == 'parked' then move(id, 'queued') end
  signal('answer:' .. id .. '/' .. key)
end

local function answer(id, key, outcome)
  if not ENDED[get(id, 'state')] and remember(id, key, nil, outcome) then wake(id, key) end
end

local function expire_run(run)
  local retention = get(run, 'retention')
  for _, id in ipairs(call('LRANGE', P .. 'tasks:' .. run, 0, -1)) do
    for _, part in ipairs({'task:', 'headers:', 'answers:', 'workspace:', 'plan:', 'taints:', 'approvals:'}) do
      call('PEXPIRE', P .. part .. id, retention)
    end
  end
  for _, part in ipairs({'tasks:', 'events:', 'files:'}) do call('PEXPIRE', P .. part .. run, retention) end
  call('SREM', P .. 'runs', run)
end

-- Ends a task, cancels all below it, and answers its parent.
finish = function(id, state, outcome)
  local old, seat, run, parent, key = get(id, 'state', 'seat', 'run', 'parent', 'key')
  if not old or ENDED[old] then return end
  call('HSET', task(id), 'outcome', outcome)
  move(id, state)
  call('ZREM', P .. 'deadlines', id)
  call('SREM', P .. 'open:' .. seat, id)
  for _, question in ipairs(call('HVALS', P .. 'asking:' .. id)) do withdraw(question) end
  for _, at in ipairs(call('HKEYS', P .. 'calls:' .. id)) do end_call(id, at) end
  for _, child in ipairs(call('SMEMBERS', P .. 'children:' .. id)) do
    revoke(child)
    finish(child, 'canceled', failure('Canceled', 'The task that started it has ended.'))
  end
  signal('halt:' .. id)
  if parent then
    call('SREM', P .. 'children:' .. parent, id)
    local tainted, planned = get(id, 'tainted', 'planned')
    if tainted then
      call('HSET', task(parent), 'tainted', 1)
      if planned then call('SADD', P .. 'taints:' .. parent, planned) end
    end
    answer(parent, key, outcome)
  else
    expire_run(run)
  end
end

-- A worker died with this task, or on its way to it. The task goes back, unless that keeps happening.
local function lose(id, reason, message)
  revoke(id)
  if reason == 'OOMKilled' then
    finish(id, 'failed', failure(reason, message))
  elseif call('HINCRBY', task(id), 'deaths', 1) >= ATTEMPTS then
    finish(id, 'failed', failure(reason, string.format('Gave up after %d attempts. %s', ATTEMPTS, message)))
  elseif get(id, 'state') == 'running' then
    move(id, 'queued')
  end
end

-- Creates a task from: id, seat, name, brief, job, and perhaps ms and the optional fields below.
local function create(run, parent, key, state)
  local id = a.id
  call('HSET', task(id), 'run', run, 'seat', a.seat, 'name', a.name, 'brief', a.brief, 'job', a.job, 'fence', 0)
  for _, field in ipairs({'tasks_limit', 'tokens_limit', 'usd_limit', 'tainted', 'planned'}) do
    if a[field] then call('HSET', task(id), field, a[field]) end
  end
  local inherited = math.huge
  if parent then
    call('HSET', task(id), 'parent', parent, 'key', key)
    call('SADD', P .. 'children:' .. parent, id)
    inherited = tonumber((get(parent, 'deadline')))
  end
  local deadline = math.min(inherited, a.ms and clock(run) + a.ms or math.huge)
  call('HSET', task(id), 'deadline', deadline)
  if deadline < inherited then call('ZADD', P .. 'deadlines', now + a.ms, id) end
  call('RPUSH', P .. 'tasks:' .. run, id)
  call('SADD', P .. 'open:' .. a.seat, id)
  move(id, state or 'queued')
end

-- The task whose running attempt a zombie is bound to, if any; then whether it was ever bound.
local function bound_to(seat, zombie)
  local binding = call('GET', P .. 'zombie:' .. zombie)
  local id, fence = (binding or ''):match('^(%S+) (%d+)$')
  return id and holds(id, fence, seat .. ':' .. zombie) and id, binding
end
