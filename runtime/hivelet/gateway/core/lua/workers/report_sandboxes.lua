-- Handles the deaths of an agent's sandboxes, and retires those that are no longer needed. Returns how many sandboxes
-- wait for a zombie, the zombies that have no sandbox, those that have one, and the milliseconds until one may retire.
-- Arguments: those of report_pods.lua; idle_ms; most, the number of zombies that the agent may have; and store_files,
-- the task that a sandbox runs before it is retired, as for `create`.
-- Requires: core/lua/lib/sandboxes.lua
local UNANSWERED_MS, STORE_RETENTION_MS = 30000, 60000

local function stores_files(id) return get(id, 'name') == a.store_files.name end

-- Asks a sandbox to store what its background processes have written. A conversation may have no unfinished run to
-- hold the files, so there the task is a run of its own, which no list of runs shows.
local function start_storing(owner, zombie, last)
  local new, parent = a.store_files, owner:match('^task:(.*)')
  new.id, new.sandbox = redis.sha1hex(zombie .. last):sub(1, 32), owner
  if parent then return create(new, (get(parent, 'run')), parent) end
  call('HSET', task(new.id), 'caller', '-', 'context', new.id, 'retention', STORE_RETENTION_MS, 'file_bytes', 0)
  call('SADD', P .. 'runs', new.id)
  create(new, new.id)
end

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
    if owner and not server_of(a.pool, owner) and stores_files(id) then
      finish(id, 'canceled', failure('Canceled', 'The pod went before it had stored its files.'))
    elseif owner and not first[owner] then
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

local live, resting, busy, leaving, idle, recheck = {}, {}, {}, {}, {}, false
local function store_and_retire(owner, zombie, last)
  start_storing(owner, zombie, last)
  leaving[#leaving + 1] = zombie
end

for _, zombie in ipairs(a.zombies) do live[zombie] = true end
local first = waiting()
for _, owner in ipairs(call('HKEYS', sandboxes(a.pool))) do
  local zombie, last = server_of(a.pool, owner)
  local running, since = running_call(a.pool, zombie), tonumber(get(last, 'changed') or 0)
  local state, ending = unpack(call('HMGET', P .. owner, 'state', 'ending'))
  local has_ended = call('EXISTS', P .. owner) == 0 or ENDED[state] or ending
  local group = stores_files(first[owner] or last) and leaving or busy
  if not live[zombie] then
    -- The pod went while no builder was watching.
    retire(zombie)
    if running then handle_worker_death(running, 'WorkerLost', "The sandbox's pod is gone.") end
  elseif running then
    group[#group + 1] = zombie
  elseif first[owner] then
    -- A zombie that does not take its next call hangs, for example because that sandbox's code has stopped it.
    if now - math.max(since, get(first[owner], 'changed')) > UNANSWERED_MS then retire(zombie) else group[#group + 1] = zombie end
  elseif has_ended or a.most == 0 or stores_files(last) then
    retire(zombie)
  elseif now - since >= a.idle_ms then
    store_and_retire(owner, zombie, last)
  else
    resting[#resting + 1] = {zombie, since, owner, last}
  end
end

local _, unserved = waiting()
table.sort(resting, function(one, other) return one[2] > other[2] end)
for _, each in ipairs(resting) do
  if #busy + #unserved < a.most then
    busy[#busy + 1], recheck = each[1], each[2] + a.idle_ms - now
  else
    store_and_retire(each[3], each[1], each[4])
  end
end
for _, zombie in ipairs(leaving) do busy[#busy + 1] = zombie end
for _, zombie in ipairs(a.zombies) do
  if not select(2, sandbox_of(zombie)) then idle[#idle + 1] = zombie end
end
return {#unserved, idle, busy, recheck}
