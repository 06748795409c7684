-- Notes why each of some pools cannot get a worker, or clears that note.
-- Arguments: pools (each a pool and its failure, which is empty to clear the note), ms.
-- Requires: core/lua/lib/states.lua

-- Code that cannot start cannot replay any journal, so tasks that older versions began move to those versions' queues.
local function leave_for_old_versions(pool)
  local current = call('HGET', P .. 'versions:current', pool)
  for _, id in ipairs(current and call('ZRANGE', P .. 'queue:' .. pool, 0, 4999) or {}) do
    local code = get(id, 'code')
    if code and code ~= current and call('HEXISTS', P .. 'versions', pool .. '@' .. code) == 1 then
      change_queue(id, pool .. '@' .. code)
    end
  end
end

for _, entry in ipairs(a.pools) do
  if entry[2] == '' then
    call('HDEL', P .. 'blocked', entry[1])
  else
    call('HSET', P .. 'blocked', entry[1], entry[2])
    call('HPEXPIRE', P .. 'blocked', a.ms, 'FIELDS', 1, entry[1])
    leave_for_old_versions(entry[1])
  end
end
