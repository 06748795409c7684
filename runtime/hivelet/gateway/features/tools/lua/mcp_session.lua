-- Returns a task's session with an MCP server. Stores `new` unless the task has a session, and deletes `lost`.
-- Arguments: task, server, and optionally new or lost.
-- Requires: core/lua/lib/task_fields.lua
local field = 'session ' .. a.server
if not get(a.task, 'state') then return false end
if a.new then call('HSETNX', task(a.task), field, a.new) end
if a.lost and get(a.task, field) == a.lost then call('HDEL', task(a.task), field) end
return get(a.task, field)
