-- Finds the task of an earlier run that a retry's task continues.
-- Requires: core/lua/lib/task_fields.lua

-- Returns a task's path of keys from its run's root, as `RunView.paths` does.
local function earlier_path(id)
  local path = ''
  each_ancestor(id, function(each)
    local parent, earlier_key, key, handler, pool = get(each, 'parent', 'earlier_key', 'key', 'handler', 'seat')
    if parent then path = '/' .. (earlier_key or key or '-') .. (handler and '@' .. pool:match('^[^/]*') or '') .. path end
  end)
  return path
end

-- Gives a task the place in the events that the task which it continues had. `carried` is a `CarriedJournal`.
local function take_over_events(id, carried)
  local old = carried:match('^{"continues":"([^"]+)"')
  local since = old and events_since(old)
  if not since then return end
  call('HSET', task(id), 'events_since', since)
  if call('COPY', P .. 'cursors:' .. old, P .. 'cursors:' .. id) == 1 then call('PERSIST', P .. 'cursors:' .. id) end
end
