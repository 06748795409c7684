-- Says which version of each agent's code is the current one, and drops those that nothing has needed for a while.
-- Returns the current ones that are not stored, which are not current until they are.
-- Arguments: current (agent -> CODE), running (each SEAT@CODE that has a worker), ms, and new (SEAT@CODE, its JSON and
-- that of its files).
-- Requires: core/lua/lib/states.lua
for _, new in ipairs(a.new) do
  call('HSET', P .. 'versions', new[1], new[2])
  call('HSET', P .. 'versions:files', new[1], new[3])
end

local function change_current(agent, code, before)
  call('HSET', P .. 'versions:current', agent, code)
  -- Tasks that began before versions were kept are taken to be of the first one.
  for _, id in ipairs(before and {} or call('SMEMBERS', P .. 'open:' .. agent)) do
    local fence, known = get(id, 'fence', 'code')
    if fence ~= '0' and not known then set_code(id, code) end
  end
  -- The new code may fit where the last did not.
  for _, version in ipairs(call('HKEYS', P .. 'versions:tasks')) do
    for _, id in ipairs(version:match('^[^@]*') == agent and call('ZRANGE', P .. 'queue:' .. version, 0, -1) or {}) do
      change_queue(id, agent)
    end
  end
end

local missing, needed = {}, P .. 'versions:needed'
for agent, code in pairs(a.current) do
  local before = call('HGET', P .. 'versions:current', agent)
  if call('HEXISTS', P .. 'versions', agent .. '@' .. code) == 0 then
    missing[#missing + 1] = agent
  elseif before ~= code then
    change_current(agent, code, before)
  end
  call('ZADD', needed, now, agent .. '@' .. code)
end
for _, versions in ipairs({a.running, call('HKEYS', P .. 'versions:tasks')}) do
  for _, version in ipairs(versions) do call('ZADD', needed, now, version) end
end
for _, version in ipairs(call('ZRANGE', needed, '-inf', '(' .. digits(now - a.ms), 'BYSCORE')) do
  for _, part in ipairs({'versions', 'versions:files', 'used', 'served'}) do call('HDEL', P .. part, version) end
  call('ZREM', needed, version)
end
for _, agent in ipairs(call('HKEYS', P .. 'versions:current')) do
  if not a.current[agent] and call('EXISTS', P .. 'open:' .. agent) == 0 then call('HDEL', P .. 'versions:current', agent) end
end
return missing
