-- Saves the messages of a turn in progress. Messages that are already saved are not changed.
-- Arguments: task, fence, worker, turn, first, messages; and for a thread's turn, thread ("THREAD USER MS") and
-- optionally error, which ends the turn.
-- Requires: core/lua/lib/conversations.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local id = a.thread and a.task or get(a.task, 'run')
if not (a.thread or get(id, 'conversation')) then return 'ok' end
local key, turn = P .. 'steps:' .. id, a.thread and a.turn or a.task .. '/' .. a.turn
local count, thread, bytes = unpack(call('HMGET', key, turn, turn .. ' thread', 'bytes'))
if thread == 'ended' or a.first > tonumber(count or 0) then return 'ok' end
local known, added = (count or 0) - a.first, 0
for index = known + 1, #a.messages do added = added + #a.messages[index] end
if (bytes or 0) + added > JOURNAL_BYTES then return 'full' end
if not count then
  local list = a.thread and 'threads' or 'conversation'
  call('HSET', key, turn, 0, list, (call('HGET', key, list) or '') .. ' ' .. turn)
  if a.thread then call('HSET', key, turn .. ' thread', a.thread) end
end
for index = known + 1, #a.messages do
  call('HSET', key, turn .. ' ' .. (a.first + index), a.messages[index], turn, a.first + index)
end
call('HINCRBY', key, 'bytes', added)
if not a.thread and get(a.task, 'tainted') then call('HSET', key, 'tainted', 1) end
if a.error then end_thread_turn(id, turn, a.error) end
return 'ok'
