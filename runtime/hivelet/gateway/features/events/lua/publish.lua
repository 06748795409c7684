-- Publishes an event at most once. Answers the tasks that wait for it, stores it for tasks that will wait later, and
-- starts its handlers.
-- Arguments: type, subject, body, retention, wanted (whether any agent subscribes), and either
--   seen                                        the id of an external event, or
--   task, fence, worker, key, header, handlers  each handler as for `create`; and outcome or, for an event that expects
--                                               a reply, optionally ms, earlier_key and unmatched_calls.
-- A `private` event reaches only its handlers, and no task that waits for it.
-- Requires: core/lua/lib/budgets.lua
-- Requires: features/events/lua/lib/topics.lua
if a.seen then
  if call('EXISTS', P .. 'seen:' .. a.seen) == 1 then return 'ok' end
  audit()
  call('SET', P .. 'seen:' .. a.seen, 1, 'PX', a.retention)
else
  if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
  if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 1 then return 'ok' end
  if left_of('tasks', a.task) < #a.handlers then return 'full' end
  audit()
  if not journal_write(a.task, a.key, a.header, a.outcome) then return 'stale' end
  if not a.outcome then begin_wait(a.task, a.key, {repliers = #a.handlers}, a.ms) end
end
if not a.wanted then return 'ok' end

local tainted = a.task and get(a.task, 'tainted')
local function start_handlers()
  for _, new in ipairs(a.handlers or {}) do
    new.tainted, new.earlier_key, new.unmatched_calls = new.tainted or tainted, a.earlier_key, a.unmatched_calls
    create(new, (get(a.task, 'run')), a.task, not a.outcome and a.key)
    if new.outcome then finish(new.id, 'rejected', new.outcome) end
  end
end
if a.private then
  start_handlers()
  return 'ok'
end

local number = math.max(now_us, (call('GET', P .. 'published') or 0) + 1)
local stored, expired = (tainted or '0') .. a.body, now_us - a.retention * 1000
local subjects = a.subject == '' and {''} or {a.subject, ''}
call('SET', P .. 'published', digits(number), 'PX', a.retention)
call('SET', P .. 'event:' .. digits(number), stored, 'PX', a.retention + 1)
local function index(key, member)
  call('ZADD', key, number, member)
  call('ZREMRANGEBYSCORE', key, '-inf', expired)
  call('PEXPIRE', key, a.retention)
end
index(P .. 'topics', a.type)
for _, subject in ipairs(subjects) do index(P .. 'topic:' .. a.type .. ' ' .. subject, digits(number)) end

start_handlers()

local topics = {a.type}
for _, pattern in ipairs(call('HKEYS', P .. 'patterns')) do
  if fits(pattern, a.type) then topics[#topics + 1] = pattern end
end
for _, topic in ipairs(topics) do
  for _, subject in ipairs(subjects) do
    local field = a.type .. ' ' .. subject
    for _, waiter in ipairs(call('SMEMBERS', waiters(topic, subject))) do
      local id, key = waiter:match('^(.-)/(.*)$')
      local waits = call('HEXISTS', P .. 'waits:' .. id, key) == 1
      if waits and not has_received(id, number) then deliver_event(id, key, field, number, stored) end
    end
  end
end
return 'ok'
