-- Readies a batch of an archived or restored tenant's runs, and after the last batch lets scripts in again.
-- The time in between is not on the runs' clocks. Returns the next cursor, which is '0' at the end.
-- Arguments: cursor.
-- Requires: core/lua/lib/task_fields.lua
local since = call('GET', P .. 'archived')
if not since then return '0' end
local page = call('SSCAN', P .. 'runs', a.cursor, 'COUNT', 500)
for _, run in ipairs(page[2]) do
  if call('HGET', P .. 'unowned', run) ~= since then
    call('HSET', P .. 'unowned', run, since)
    local stopped_at, queued_at = get(run, 'stopped_at', 'queued_at')
    if not stopped_at then call('HINCRBY', task(run), 'stopped', math.max(now - since, 0)) end
    if queued_at then call('HINCRBY', task(run), 'queued_at', math.max(now - since, 0)) end
  end
end
if page[1] == '0' then call('DEL', P .. 'archived', P .. 'restoring') end
return page[1]
