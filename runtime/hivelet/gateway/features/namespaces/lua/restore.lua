-- Replays one frame of backup.lua's commands, which is ARGV[2], into a tenant that nobody uses yet.
-- Returns 'ok', even for a frame that was already replayed. Returns 'lost' if the restore is unknown or an earlier
-- frame is missing, and 'invalid' if the frame is malformed.
-- Arguments: frame (the frame's number, counted from 1).
-- Requires: features/memory/lua/lib/vectors.lua
local RESTORING, EXPIRIES = P .. 'restoring', P .. 'restoring:expiries'
local replayed = tonumber(call('HGET', RESTORING, 'frames'))
if not replayed or a.frame > replayed + 1 then return 'lost' end
if a.frame <= replayed then return 'ok' end

local function plainly(command, key, ...) call(command, key, ...) end
local REPLAY = {
  SET = plainly, HSET = plainly, HDEL = plainly, SADD = plainly, SREM = plainly, ZADD = plainly, ZREM = plainly,
  RPUSH = plainly, XTRIM = plainly,
  VADD = function(_, key, _, vector, chunk, _, _, attributes) put_vector(key, chunk, vector, attributes) end,
  VREM = function(_, key, chunk) remove_vector(key, chunk) end,
  UNLINK = function(_, key)
    call('UNLINK', key)
    call('HDEL', EXPIRIES, key)
  end,
  EXPIRY = function(_, key, at)
    if at == '-1' then call('HDEL', EXPIRIES, key) else call('HSET', EXPIRIES, key, at) end
  end,
  -- A list element or a stream entry may arrive twice: once with its whole key, and once as a change.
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
