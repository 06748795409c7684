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
