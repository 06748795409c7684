-- Starts every script. KEYS[1] is the tenant's key prefix, and ARGV[1] is a JSON object of named arguments.
-- The arguments that `long_texts` names are at the end of ARGV instead.
-- Users' JSON stays an opaque string, because cjson would turn [] into {} and round long integers.
-- The client may send a script twice, and an error undoes nothing, so check everything before the first write.
local P = KEYS[1]
local a = cjson.decode(ARGV[1])
for _, name in ipairs(a.long_texts or {}) do a[name] = table.remove(ARGV) end
local call = redis.call
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)

local function digits(number) return string.format('%d', number) end

-- Besides its own result, each script tells the gateway whether it stored its audit record, and which tasks it ended.
local audited, ended = 0, {}

-- `signal` wakes the watchers of a topic. The topics are collected, and published together when the script ends.
local topics, signalled = {}, {}
local function signal(topic)
  if not signalled[topic] then
    signalled[topic] = true
    topics[#topics + 1] = topic
  end
end

-- Gateways look at a tenant only when it has something due. `due_at` makes sure that they look by a certain time.
local earliest
local function due_at(ms) earliest = math.min(ms, earliest or ms) end

-- Adds a member to one of the sorted sets that core/lua/look.lua reads. `option` is one of ZADD's.
local function schedule(name, ms, member, option)
  if option then call('ZADD', P .. name, option, ms, member) else call('ZADD', P .. name, ms, member) end
  due_at(ms)
end

-- Ends every script. Publishes its signals and returns them, and tells all gateways if the tenant is due sooner now.
local function announce()
  if earliest and earliest < tonumber(call('GET', P .. 'due') or 2 ^ 53) then
    local installation, tenant = P:match('^(.*):{(.*)}:$')
    call('SET', P .. 'due', digits(earliest))
    call('PUBLISH', installation .. ':due', digits(earliest) .. ' ' .. tenant)
  end
  if #topics == 0 then return false end
  local message = a.call_id .. ' ' .. digits(now_us) .. ' ' .. table.concat(topics, ' ')
  call('PUBLISH', P .. 'signals', message)
  return message
end
