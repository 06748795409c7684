-- Stores a push configuration for a run. Returns 0 if the run does not exist, or already has `most` configurations.
-- Arguments: run, id, config, most.
-- Requires: core/lua/lib/task_fields.lua
local key, left = P .. 'push:' .. a.run, call('PTTL', task(a.run))
if left == -2 or (call('HLEN', key) >= a.most and call('HEXISTS', key, a.id) == 0) then return 0 end
call('HSET', key, a.id, a.config)
if left >= 0 then call('PEXPIRE', key, left) end
return 1
