-- Returns a child's new updates, which are its own streamed text and the progress of it and its descendants. If there
-- are none, the journal key waits for some.
-- Arguments: task, fence, worker, key, of (the child's journal key), child, after (a position in the run's log).
-- Requires: core/lua/lib/waits.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local BATCH = 1000
local entries, found = call('LRANGE', P .. 'log:' .. get(a.task, 'run'), a.after, a.after + BATCH - 1), {}
for _, entry in ipairs(entries) do
  local id, kind = unpack(cjson.decode(entry))
  if (kind == 'progress' and is_within(id, a.child)) or (id == a.child and (kind == 'draft' or kind == 'token')) then
    found[#found + 1] = entry
  end
end
local ended = #entries < BATCH and call('HEXISTS', P .. 'answers:' .. a.task, a.of) == 1
if ended or #found > 0 or #entries == BATCH then return {found, a.after + #entries, ended and 1 or 0} end
begin_wait(a.task, a.key, {})
call('HSET', P .. 'following:' .. a.task, a.of, a.key)
