-- Handles the deaths of a swarm's zombies, and retires the idle ones in `retire`. Returns the queue's length, the idle
-- zombies and the busy zombies.
-- Arguments: pool, zombies, retire, dead (zombie -> {reason, message, final, deleted}).
-- Requires: core/lua/lib/tasks.lua
local function retire(zombie) call('SET', P .. 'zombie:' .. zombie, 'retired', 'NX', 'EX', 86400) end

for zombie, cause in pairs(a.dead) do
  local id, was_bound = bound_to(a.pool, zombie)
  -- A zombie that died before it claimed a task counts against the first queued task. Otherwise a bad image would
  -- never fail any task.
  if not (was_bound or cause.deleted) then id = call('ZRANGE', P .. 'queue:' .. a.pool, 0, 0)[1] end
  retire(zombie)
  if id then handle_worker_death(id, cause.reason, cause.message, cause.final) end
end
for _, zombie in ipairs(a.retire) do retire(zombie) end

local idle, busy = {}, {}
for _, zombie in ipairs(a.zombies) do
  local id, was_bound = bound_to(a.pool, zombie)
  if id then busy[#busy + 1] = zombie elseif not was_bound then idle[#idle + 1] = zombie end
end
return {call('ZCARD', P .. 'queue:' .. a.pool), idle, busy}
