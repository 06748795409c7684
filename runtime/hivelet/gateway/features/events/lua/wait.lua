-- Makes a journal key wait for an event or a time. An event that arrived since the task was created also counts.
-- Arguments: task, fence, worker, key, header, topics, subject (empty: any), retention, and optionally ms.
-- Requires: features/events/lua/lib/topics.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 1 then return 'ok' end
if not journal_write(a.task, a.key, a.header) then return 'stale' end
local since = math.max(events_since(a.task), now_us - a.retention * 1000)
local oldest, oldest_field
for _, topic in ipairs(a.topics) do
  local wild = topic:find('*', 1, true)
  for _, type in ipairs(wild and call('ZRANGE', P .. 'topics', since + 1, '+inf', 'BYSCORE') or {topic}) do
    if not wild or fits(topic, type) then
      local field = type .. ' ' .. a.subject
      local number = math.max(since, call('HGET', P .. 'cursors:' .. a.task, field) or 0)
      repeat
        number = tonumber(call('ZRANGE', P .. 'topic:' .. field, number + 1, '+inf', 'BYSCORE', 'LIMIT', 0, 1)[1])
      until not (number and has_received(a.task, number))
      if number and number < (oldest or math.huge) then oldest, oldest_field = number, field end
    end
  end
end
local stored = oldest and call('GET', P .. 'event:' .. digits(oldest))
if stored then
  deliver_event(a.task, a.key, oldest_field, oldest, stored)
  return {call('HGET', P .. 'answers:' .. a.task, a.key)}
end
begin_wait(a.task, a.key, {topics = a.topics, subject = a.subject}, a.ms)
return 'ok'
