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
