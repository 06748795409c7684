-- Prepares one batch of an archived or restored tenant's runs to continue. After the last batch, scripts may run again.
-- The time since the archive or the backup was made does not count on the runs' clocks.
-- Returns the next cursor, which is '0' at the end.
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
