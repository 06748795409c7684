-- Handles the deaths of an agent's sandboxes, and retires those that are no longer needed. Returns how many sandboxes
-- wait for a zombie, the zombies that have no sandbox, those that have one, and the milliseconds until one may retire.
-- Arguments: those of report_pods.lua; idle_ms; and most, the number of zombies that the agent may have.
-- Requires: core/lua/lib/sandboxes.lua
local UNANSWERED_MS = 30000

local function retire(zombie)
  local owner = sandbox_of(zombie)
  if owner and server_of(a.pool, owner) == zombie then
    call('HDEL', sandboxes(a.pool), owner)
    signal('queue:' .. a.pool)
  end
  call('SET', P .. 'zombie:' .. zombie, 'retired', 'EX', 86400)
end

-- Returns the first queued call of each sandbox, and the first calls of those sandboxes that have no zombie.
local function waiting()
  local first, unserved = {}, {}
  for _, id in ipairs(queued_calls(a.pool)) do
    local owner = get(id, 'sandbox')
    if owner and not first[owner] then
      first[owner] = id
      if not server_of(a.pool, owner) then unserved[#unserved + 1] = id end
    end
  end
  return first, unserved
end

for zombie, cause in pairs(a.dead) do
  local id, _, was_bound = running_call(a.pool, zombie), sandbox_of(zombie)
  -- As in report_pods.lua, a zombie that dies before it has a sandbox counts against the first call that waits for one.
  if not (was_bound or cause.deleted) then id = select(2, waiting())[1] end
  retire(zombie)
  if id then handle_worker_death(id, cause.reason, cause.message, cause.final) end
end
for _, zombie in ipairs(a.retire) do
  if not sandbox_of(zombie) then retire(zombie) end
end

local live, resting, busy, idle, recheck = {}, {}, {}, {}, false
for _, zombie in ipairs(a.zombies) do live[zombie] = true end
local first = waiting()
for _, owner in ipairs(call('HKEYS', sandboxes(a.pool))) do
  local zombie, last = server_of(a.pool, owner)
  local running, since = running_call(a.pool, zombie), tonumber(get(last, 'changed') or 0)
  local has_ended = call('EXISTS', P .. owner) == 0 or ENDED[call('HGET', P .. owner, 'state')]
  if not live[zombie] then
    -- The pod went while no builder was watching.
    retire(zombie)
    if running then handle_worker_death(running, 'WorkerLost', "The sandbox's pod is gone.") end
  elseif running then
    busy[#busy + 1] = zombie
  elseif first[owner] then
    -- A zombie that does not take its next call hangs, for example because that sandbox's code has stopped it.
    if now - math.max(since, get(first[owner], 'changed')) > UNANSWERED_MS then retire(zombie) else busy[#busy + 1] = zombie end
  elseif has_ended or now - since >= a.idle_ms then
    retire(zombie)
  else
    resting[#resting + 1] = {zombie, since}
  end
end

local _, unserved = waiting()
table.sort(resting, function(one, other) return one[2] > other[2] end)
for _, each in ipairs(resting) do
  if #busy + #unserved < a.most then
    busy[#busy + 1], recheck = each[1], each[2] + a.idle_ms - now
  else
    retire(each[1])
  end
end
for _, zombie in ipairs(a.zombies) do
  if not select(2, sandbox_of(zombie)) then idle[#idle + 1] = zombie end
end
return {#unserved, idle, busy, recheck}
