-- Counts the turns of a thread, and keeps it for `ms` more. With `run`, counts those before that run's own.
-- Arguments: thread, and either run, or user and ms.
-- Requires: core/lua/lib/conversations.lua
local key = P .. 'thread:' .. a.thread
if a.ms and call('PEXPIRE', key, a.ms) == 1 then own(a.user, a.thread, a.ms) end
return math.min(call('LLEN', key), a.run and get(a.run, 'place') or math.huge)
