-- Counts a run against the limit of runs per minute. Returns 0, or the milliseconds until the limit allows it.
-- Arguments: run, per_minute.
-- Requires: core/lua/lib/task_fields.lua
local rate = P .. 'rate'
call('ZREMRANGEBYSCORE', rate, '-inf', now - 60000)
if call('EXISTS', task(a.run)) == 1 or call('ZSCORE', rate, a.run) then return 0 end
local over = call('ZCARD', rate) - a.per_minute
if over >= 0 then return call('ZRANGE', rate, over, over, 'WITHSCORES')[2] + 60000 - now end
call('ZADD', rate, now, a.run)
call('PEXPIRE', rate, 60000)
return 0
