-- Binds each of an agent's zombies to one sandbox, whose calls it then serves until it is retired.
-- All the calls wait in the pool's one queue. A zombie that has no sandbox yet takes the first call that has no zombie.
-- Requires: core/lua/lib/tasks.lua

local function sandboxes(pool) return P .. 'sandboxes:' .. pool end

-- Returns the zombie that serves a sandbox, if one does, and its last call.
local function server_of(pool, owner) return (call('HGET', sandboxes(pool), owner) or ''):match('^(%S+) (%S+)$') end

-- Returns the sandbox that a zombie is bound to, and whether it was ever bound or retired.
local function sandbox_of(zombie)
  local binding = call('GET', P .. 'zombie:' .. zombie)
  return (binding or ''):match('^sandbox (%S+)$'), binding
end

local function is_retired_sandbox(pool, zombie)
  local owner, was_bound = sandbox_of(zombie)
  return was_bound and not (owner and server_of(pool, owner) == zombie)
end

-- Returns the call that a zombie is running, if any.
local function running_call(pool, zombie)
  local owner = sandbox_of(zombie)
  if not owner then return nil end
  local _, id = server_of(pool, owner)
  if not id then return nil end
  local state, worker = get(id, 'state', 'worker')
  return state == 'running' and worker == pool .. ':' .. zombie and id or nil
end

local function queued_calls(pool) return call('ZRANGE', P .. 'queue:' .. pool, 0, 4999) end

-- Returns the next call for a zombie, and binds the zombie to that call's sandbox.
local function take_next_call(pool, zombie)
  local own = sandbox_of(zombie)
  for _, id in ipairs(queued_calls(pool)) do
    local owner = get(id, 'sandbox')
    if owner and (owner == own or not (own or server_of(pool, owner))) then
      -- The binding outlives any pod and its token, so a zombie never passes to another sandbox.
      call('SET', P .. 'zombie:' .. zombie, 'sandbox ' .. owner, 'EX', 40 * 86400)
      call('HSET', sandboxes(pool), owner, zombie .. ' ' .. id)
      return id
    end
  end
end
