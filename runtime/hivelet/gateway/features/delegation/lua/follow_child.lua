-- Returns a child's new entries of the run's log, which are its own drafts and the progress of it and its descendants.
-- It also returns the position to go on from, whether the child has ended, how many of its drafts have ended, and
-- whether one is live. If there is nothing new and no live draft, it returns nothing, and the journal key waits.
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
local drafts, drafting = get(a.child, 'drafts', 'drafting')
if ended or drafting or #found > 0 or #entries == BATCH then
  local live = drafting and 1 or 0
  return {found, a.after + #entries, ended and 1 or 0, (drafts or 0) - live, live}
end
begin_wait(a.task, a.key, {})
call('HSET', P .. 'following:' .. a.task, a.of, a.key)
