-- Counts a thread's turns, and keeps the thread for another `ms`. With `run`, counts only the turns before that run's.
-- Arguments: thread, and either run, or user and ms.
-- Requires: core/lua/lib/conversations.lua
local key = P .. 'thread:' .. a.thread
if a.ms and call('PEXPIRE', key, a.ms) == 1 then
  own(a.user, a.thread, a.ms)
  expire_kept(a.thread)
end
return math.min(call('LLEN', key), a.run and get(a.run, 'place') or math.huge)
