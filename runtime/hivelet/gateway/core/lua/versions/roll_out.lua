-- Sets the current version of each agent's code, and drops the versions that nothing has needed for `ms`.
-- Returns the agents whose new version is not stored yet. Such a version becomes current only once it is stored.
-- Arguments: current (agent -> CODE), running (each POOL@CODE that has a worker), ms, and new (POOL@CODE, its JSON and
-- that of its files).
-- Requires: core/lua/lib/states.lua
for _, new in ipairs(a.new) do
  call('HSET', P .. 'versions', new[1], new[2])
  call('HSET', P .. 'versions:files', new[1], new[3])
end

local function change_current(agent, code, before)
  call('HSET', P .. 'versions:current', agent, code)
  -- Tasks that began before versions were kept are assigned to the first version.
  for _, id in ipairs(before and {} or call('SMEMBERS', P .. 'open:' .. agent)) do
    local fence, known = get(id, 'fence', 'code')
    if fence ~= '0' and not known then set_code(id, code) end
  end
  -- The new code may replay journals that the previous code could not, so the tasks of old versions are offered to it.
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
    if before then call('ZADD', needed, now, agent .. '@' .. before) end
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
  if not a.current[agent] and call('EXISTS', P .. 'open:' .. agent) == 0 then
    call('HDEL', P .. 'versions:current', agent)
    call('HDEL', P .. 'load_errors', agent)
  end
end
return missing
