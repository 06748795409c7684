-- Replays one frame of backup.lua's commands, which is ARGV[2], into a tenant that nobody uses yet.
-- Returns 'ok', also for a frame that it has had, or 'lost', or 'invalid'.
-- Arguments: frame, its number from 1.
local RESTORING, EXPIRIES = P .. 'restoring', P .. 'restoring:expiries'
local had = tonumber(call('HGET', RESTORING, 'frames'))
if not had or a.frame > had + 1 then return 'lost' end
if a.frame <= had then return 'ok' end

local function plainly(command, key, ...) call(command, key, ...) end
local REPLAY = {
  SET = plainly, HSET = plainly, HDEL = plainly, SADD = plainly, SREM = plainly, ZADD = plainly, ZREM = plainly,
  RPUSH = plainly, XTRIM = plainly, VADD = plainly, VREM = plainly,
  UNLINK = function(_, key)
    call('UNLINK', key)
    call('HDEL', EXPIRIES, key)
  end,
  EXPIRY = function(_, key, at)
    if at == '-1' then call('HDEL', EXPIRIES, key) else call('HSET', EXPIRIES, key, at) end
  end,
  -- An element or an entry may come twice: with its whole key, and as a change.
  LSET = function(_, key, index, value)
    local length = call('LLEN', key)
    if tonumber(index) == length then call('RPUSH', key, value) end
    if tonumber(index) < length then call('LSET', key, index, value) end
  end,
  XADD = function(_, key, id, ...)
    local added = redis.pcall('XADD', key, id, ...)
    if type(added) == 'table' and not added.err:find('equal or smaller') then error(added) end
  end,
}

local parses, commands = pcall(cmsgpack.unpack, ARGV[2])
if not parses or type(commands) ~= 'table' then return 'invalid' end
for _, command in ipairs(commands) do
  if type(command) ~= 'table' or not REPLAY[command[1]] or type(command[2]) ~= 'string' then return 'invalid' end
end
for _, command in ipairs(commands) do REPLAY[command[1]](command[1], P .. command[2], unpack(command, 3)) end
call('HSET', RESTORING, 'frames', a.frame)
return 'ok'
