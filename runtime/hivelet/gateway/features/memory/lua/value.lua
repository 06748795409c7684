-- Reads or writes a named value. The value belongs to the conversation while that is open, and otherwise to the run.
-- Arguments: task, fence, worker, field, and optionally conversation.
-- To write: key, header, value, most, bytes, and optionally version or append.
-- Requires: core/lua/lib/tasks.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local hash = P .. 'context:' .. (a.conversation or '')
if call('EXISTS', hash) == 0 then hash = P .. 'working:' .. get(a.task, 'run') end
local stored = call('HGET', hash, a.field)
local version = stored and redis.sha1hex(stored) or ''
if not a.value then return {stored, version} end
local known = call('HGET', P .. 'answers:' .. a.task, a.key)
if known then return known end
if not stored and call('HLEN', hash) >= a.most then return 'full' end
local tainted, value = get(a.task, 'tainted') or '0', a.value
if a.append then
  local list = stored and stored:sub(2) or '[]'
  if list:sub(1, 1) ~= '[' then return 'no list' end
  value = list:sub(1, -2) .. (list == '[]' and '' or ',') .. value .. ']'
  if #value > a.bytes then return 'full' end
  if stored and stored:sub(1, 1) == '1' then tainted = '1' end
end
audit()
local version_matches = not a.version or a.version == version
local outcome = cjson.encode({value = version_matches})
if not journal_write(a.task, a.key, a.header, outcome) then return 'stale' end
if version_matches then call('HSET', hash, a.field, tainted .. value) end
return outcome
