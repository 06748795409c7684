-- Begins and ends a task's waits for people, events, timers and children.
-- Requires: core/lua/lib/conversations.lua

-- Opens `a.question`, which has: id, body, subject, needs (how many approvals it requires), ms, and notify.
local function open_request(id, key)
  local run, question = get(id, 'run'), a.question
  call('HSET', P .. 'question:' .. question.id, 'task', id, 'key', key, 'header', a.header or '',
    'body', question.body, 'subject', question.subject, 'needs', question.needs)
  call('HSET', P .. 'asking:' .. id, key, question.id)
  if a.header then call('HSET', P .. 'approvals:' .. id, key .. ' header', a.header) end
  call('ZADD', P .. 'questions:' .. run, now_us, question.id)
  schedule('questions', now + question.ms, question.id)
  if question.notify then schedule('notices', now, question.id) end
  call('HINCRBY', task(run), 'asked', 1)
  log(run, id, 'question', question.id)
  signal('halt:' .. run)
  push(run)
  start_next_turn(run)
end

local function close_request(question)
  local id, key = unpack(call('HMGET', P .. 'question:' .. question, 'task', 'key'))
  call('DEL', P .. 'question:' .. question)
  call('HDEL', P .. 'asking:' .. id, key)
  for _, index in ipairs({'questions:' .. get(id, 'run'), 'questions', 'notices'}) do
    call('ZREM', P .. index, question)
  end
end

local function end_call(id, key)
  local unanswered = call('HDEL', P .. 'calls:' .. id, key) == 1 and call('HGET', P .. 'asking:' .. id, key)
  if unanswered then
    close_request(unanswered)
    log(get(id, 'run'), id, 'reply', unanswered)
    push((get(id, 'run')))
  end
  call('ZREM', P .. 'calls', id .. '/' .. key)
end

local function waiters(topic, subject) return P .. 'waiters:' .. topic .. ' ' .. subject end

-- Begins a wait. `wait` has the topics and subject of an event, or the number of `repliers` to a request, or neither.
local function begin_wait(id, key, wait, ms)
  if wait.topics and (not ms or ms > SHORT_WAIT_SECONDS * 1000) then
    wait.long = true
    call('HINCRBY', task(get(id, 'run')), 'long_waits', 1)
    start_next_turn(get(id, 'run'))
  end
  call('HSET', P .. 'waits:' .. id, key, cjson.encode(wait))
  if ms then schedule('timers', now + ms, id .. '/' .. key) end
  for _, topic in ipairs(wait.topics or {}) do
    call('SADD', waiters(topic, wait.subject), id .. '/' .. key)
    if topic:find('*', 1, true) then call('HINCRBY', P .. 'patterns', topic, 1) end
  end
end

local function end_wait(id, key)
  local stored = call('HGET', P .. 'waits:' .. id, key)
  if not stored then return end
  local wait = cjson.decode(stored)
  if wait.long then call('HINCRBY', task(get(id, 'run')), 'long_waits', -1) end
  call('HDEL', P .. 'waits:' .. id, key)
  call('ZREM', P .. 'timers', id .. '/' .. key)
  for _, topic in ipairs(wait.topics or {}) do
    call('SREM', waiters(topic, wait.subject), id .. '/' .. key)
    if topic:find('*', 1, true) and call('HINCRBY', P .. 'patterns', topic, -1) == 0 then
      call('HDEL', P .. 'patterns', topic)
    end
  end
end

-- Returns whether every one of these journal keys is still waiting for its answer.
local function awaits(id, keys)
  for first = 1, #keys, 1000 do
    local last = math.min(first + 999, #keys)
    local function read(part) return call('HMGET', P .. part .. id, unpack(keys, first, last)) end
    local headers, answers, calls = read('headers:'), read('answers:'), read('calls:')
    for index, header in ipairs(headers) do
      if not header or answers[index] or calls[index] then
        local function has(part) return call('HEXISTS', P .. part .. id, keys[first + index - 1]) == 1 end
        if not (has('asking:') or has('waits:')) then return false end
      end
    end
  end
  return #keys > 0
end

local function end_waits(id)
  if call('EXISTS', P .. 'asking:' .. id, P .. 'calls:' .. id, P .. 'waits:' .. id) == 0 then return end
  for _, question in ipairs(call('HVALS', P .. 'asking:' .. id)) do close_request(question) end
  for _, key in ipairs(call('HKEYS', P .. 'calls:' .. id)) do end_call(id, key) end
  for _, key in ipairs(call('HKEYS', P .. 'waits:' .. id)) do end_wait(id, key) end
end

-- Wakes the branch, if any, that follows the child at a key.
local function wake_follower(id, key)
  local follower = call('HGET', P .. 'following:' .. id, key)
  if not follower then return end
  call('HDEL', P .. 'following:' .. id, key)
  end_wait(id, follower)
  wake(id, follower)
end

-- Logs a task's progress, and wakes the ancestors that follow it.
local function emit_progress(id, text)
  local run, tainted = get(id, 'run', 'tainted')
  log(run, id, 'progress', text, tainted)
  call('HSET', task(id), 'progress', text)
  each_ancestor(id, function(each)
    local parent, key = get(each, 'parent', 'key')
    if key then wake_follower(parent, key) end
  end)
end
