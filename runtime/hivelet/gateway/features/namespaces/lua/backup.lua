-- Copies the next portion of a tenant's keys, as commands that restore.lua replays. The tenant keeps working, and
-- guard.lua queues whatever is written meanwhile. The step that empties that queue is the last one, and the backup
-- shows the state at that moment.
-- Returns the commands as MessagePack, and a status: 'scan' (more key names are needed), 'more' or 'done'.
-- Returns only 'busy' if another backup is running, or 'lost' if this backup cannot continue.
-- Arguments: id, step, budget, hold_ms, scanned (whether all names have been given), and names in ARGV[2..].
local BACKUP, CHANGES = P .. 'backup', P .. 'backup:changes'
local SKIPPED = {backup = true, ['backup:changes'] = true, catalog = true, ['catalog:version'] = true, origin = true,
  present = true, blocked = true, due = true}
-- The budget counts bytes. Each item and each vector costs a fixed amount more, for the time to copy and restore it.
local ITEM, VECTOR, PAGE = 1000, 50000, 100

if call('EXISTS', P .. 'archived') == 1 then return 'lost' end
local id, step, name, cursor = unpack(call('HMGET', BACKUP, 'id', 'step', 'name', 'cursor'))
if a.step == 1 and not id then
  call('UNLINK', CHANGES)
elseif id ~= a.id or tonumber(step) ~= a.step - 1 then
  return a.step == 1 and 'busy' or 'lost'
end
call('HSET', BACKUP, 'id', a.id, 'step', a.step)
for index = 2, #ARGV do call('ZADD', CHANGES, 0, cmsgpack.pack(ARGV[index])) end

local commands, left = {}, a.budget
local function emit(...)
  local command = {...}
  commands[#commands + 1] = command
  for index = 2, #command do left = left - #command[index] end
  left = left - ITEM
end

local function emit_expiry(name) emit('EXPIRY', name, digits(call('PEXPIRETIME', P .. name))) end

local function copy_member(name, kind, member)
  local key = P .. name
  if kind == 'hash' then
    local value = call('HGET', key, member)
    if value then emit('HSET', name, member, value) else emit('HDEL', name, member) end
  elseif kind == 'zset' then
    local score = call('ZSCORE', key, member)
    if score then emit('ZADD', name, score, member) else emit('ZREM', name, member) end
  elseif kind == 'set' then
    emit(call('SISMEMBER', key, member) == 1 and 'SADD' or 'SREM', name, member)
  elseif kind == 'list' then
    local value = call('LINDEX', key, member)
    if value then emit('LSET', name, member, value) end
  elseif kind == 'stream' then
    local entry, oldest = call('XRANGE', key, member, member)[1], call('XRANGE', key, '-', '+', 'COUNT', 1)[1]
    if entry then emit('XADD', name, entry[1], unpack(entry[2])) end
    if oldest then emit('XTRIM', name, 'MINID', oldest[1]) end
  elseif kind == 'vectorset' then
    local raw = call('VEMB', key, member, 'RAW')
    emit('VREM', name, member)
    if raw then emit('VADD', name, 'FP32', raw[2], member, 'NOQUANT', 'SETATTR', call('VGETATTR', key, member) or '') end
    left = left - VECTOR
  end
end

-- Each of these functions copies part of a key from a cursor, and returns the next cursor. As with SCAN, '0' is both
-- the start and the end.
local PAGES = {none = function() return '0' end}

function PAGES.string(name)
  emit('SET', name, call('GET', P .. name))
  return '0'
end

function PAGES.list(name, cursor)
  local values = call('LRANGE', P .. name, cursor, cursor + 3)
  for _, value in ipairs(values) do emit('RPUSH', name, value) end
  return #values < 4 and '0' or digits(cursor + 4)
end

function PAGES.stream(name, cursor)
  local entries = call('XRANGE', P .. name, '(' .. cursor, '+', 'COUNT', PAGE)
  for _, entry in ipairs(entries) do emit('XADD', name, entry[1], unpack(entry[2])) end
  return #entries < PAGE and '0' or entries[#entries][1]
end

function PAGES.set(name, cursor)
  local page = call('SSCAN', P .. name, cursor, 'COUNT', PAGE)
  for _, member in ipairs(page[2]) do emit('SADD', name, member) end
  return page[1]
end

function PAGES.zset(name, cursor)
  local page = call('ZSCAN', P .. name, cursor, 'COUNT', PAGE)
  for index = 1, #page[2], 2 do emit('ZADD', name, page[2][index + 1], page[2][index]) end
  return page[1]
end

-- A field may hold megabytes, so those that do not fit the budget wait at the front of the queue.
local function copy_fields(name, kind, listing, cursor)
  local page = call('HSCAN', P .. listing, cursor, 'COUNT', PAGE, 'NOVALUES')
  for _, field in ipairs(page[2]) do
    if left > 0 then copy_member(name, kind, field) else call('ZADD', CHANGES, 0, cmsgpack.pack(name, field)) end
  end
  return page[1]
end

function PAGES.hash(name, cursor) return copy_fields(name, 'hash', name, cursor) end

-- A vector set has no SCAN, so this scans the ids of its collection's chunks, which are the set's members.
function PAGES.vectorset(name, cursor)
  return copy_fields(name, 'vectorset', (name:gsub('^vectors:', 'chunks:')), cursor)
end

local function kind_of(name) return call('TYPE', P .. name).ok end

local status = 'more'
while left > 0 and status == 'more' do
  if name then
    cursor = PAGES[kind_of(name)](name, cursor)
    if cursor == '0' then name = false end
  else
    local change = call('ZRANGE', CHANGES, 0, a.scanned and '+inf' or 0, 'BYSCORE', 'LIMIT', 0, 1)[1]
    if change then
      call('ZREM', CHANGES, change)
      local changed, member = cmsgpack.unpack(change)
      local kind = kind_of(changed)
      if SKIPPED[changed] then
        left = left - ITEM
      elseif kind == 'none' then
        emit('UNLINK', changed)
      elseif member then
        copy_member(changed, kind, member)
      else
        if member == nil then
          emit('UNLINK', changed)
          name, cursor = changed, '0'
        end
        emit_expiry(changed)
      end
    else
      status = a.scanned and 'done' or 'scan'
    end
  end
end

if status == 'done' then
  emit('SET', 'archived', digits(now))
  call('DEL', BACKUP)
else
  if name then call('HSET', BACKUP, 'name', name, 'cursor', cursor) else call('HDEL', BACKUP, 'name') end
  call('PEXPIRE', BACKUP, a.hold_ms)
  call('PEXPIRE', CHANGES, 2 * a.hold_ms)
end
return {cmsgpack.pack(commands), status}
