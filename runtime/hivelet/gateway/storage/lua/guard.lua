-- Comes first in every script that works on live state. It refuses an archived tenant, and while a backup is being
-- taken it notes what the script writes, so that backup.lua copies that again. Archives and backups use these keys:
--
--   archived        string  when the state was archived, or when the backup that it comes from was taken
--   unowned         hash    run -> that time, for a run that was restored without its Run resource
--   backup          hash    the backup in progress: its id, its step, and the key that it is in the middle of
--   backup:changes  zset    what is left to copy, in order: a key, a key and a member, or a key and false (its expiry)
--   restoring       hash    the restore in progress: its namespace, and how many frames it has received
--   restoring:expiries  hash  key -> when it expires. These are set last, since a later frame may extend one.
--   origin          string  the id of the backup that the state comes from

local redis = redis
do
  local prefix, plain = KEYS[1], redis.call
  local flagged = plain('EXISTS', prefix .. 'archived', prefix .. 'backup') > 0
  if flagged and plain('EXISTS', prefix .. 'archived') == 1 then return redis.error_reply('ARCHIVED state') end
  if flagged then
    local READS = {}
    for command in ([[TIME PUBLISH EXISTS TYPE GET MGET STRLEN PTTL PEXPIRETIME HGET HMGET HGETALL HKEYS HVALS HLEN HEXISTS
      HSTRLEN HSCAN HRANDFIELD LRANGE LINDEX LLEN LPOS SMEMBERS SISMEMBER SCARD SRANDMEMBER SSCAN ZRANGE ZRANGEBYSCORE
      ZREVRANGE ZSCORE ZCARD ZCOUNT ZLEXCOUNT ZRANK ZSCAN XRANGE XREVRANGE XLEN VSIM VEMB VDIM VCARD]]):gmatch('%S+') do
      READS[command] = true
    end

    local function every(values, first, step)
      local found = {}
      for index = first, #values, step do found[#found + 1] = values[index] end
      return found
    end
    local function all(args) return args end
    local function first(args) return {args[1]} end
    local function expiry() return {false} end
    -- Each function returns the members that a command changed, given its arguments after the key and its result.
    -- Any other command counts as a change of every key that it names.
    local MEMBERS = {
      HSETNX = first, HINCRBY = first, VREM = first, HDEL = all, SADD = all, SREM = all, ZREM = all,
      EXPIRE = expiry, PEXPIRE = expiry, PEXPIREAT = expiry, PERSIST = expiry,
      HSET = function(args) return every(args, 1, 2) end,
      VADD = function(args) return {args[3]} end,
      XADD = function(_, id) return type(id) == 'string' and {id} or {} end,
      XTRIM = function() return {'0-0'} end,
      ZPOPMIN = function(_, popped) return every(popped, 1, 2) end,
      ZADD = function(args)
        local score = 1
        while ({NX = true, XX = true, GT = true, LT = true, CH = true})[args[score]] do score = score + 1 end
        return every(args, score + 1, 2)
      end,
      RPUSH = function(args, length)
        local indexes = {}
        for index = 1, #args do indexes[index] = length - #args + index - 1 end
        return indexes
      end,
    }

    local function note(key, member)
      if type(member) == 'number' then member = string.format('%.17g', member) end
      local name, changes = key:sub(#prefix + 1), prefix .. 'backup:changes'
      local change = member == nil and cmsgpack.pack(name) or cmsgpack.pack(name, member)
      plain('ZADD', changes, 'NX', plain('HINCRBY', prefix .. 'backup', 'order', 1), change)
      plain('PEXPIRE', changes, 3600000, 'NX')
    end

    local function noting(inner)
      return function(command, key, ...)
        if key == nil then return inner(command) end
        if READS[command] then return inner(command, key, ...) end
        local args, members = {...}, MEMBERS[command]
        local existed = members and plain('EXISTS', key) == 1
        if command == 'ZREMRANGEBYSCORE' then
          local leaving = plain('ZRANGE', key, args[1], args[2], 'BYSCORE')
          members, existed = function() return leaving end, true
        end
        local result = inner(command, key, ...)
        if existed then
          for _, member in ipairs(members(args, result)) do note(key, member) end
        elseif members then
          if plain('EXISTS', key) == 1 then note(key) end
        else
          for _, each in ipairs({key, ...}) do
            if type(each) == 'string' and each:sub(1, #prefix) == prefix then note(each) end
          end
        end
        return result
      end
    end
    redis = setmetatable({call = noting(plain), pcall = noting(redis.pcall)}, {__index = redis})
  end
end
