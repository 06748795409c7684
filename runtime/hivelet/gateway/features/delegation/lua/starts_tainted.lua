-- Reads whether a plan's task would start tainted: by the plan itself, or by a task whose result it gets.
-- Arguments: task, dependencies.
-- Requires: core/lua/lib/task_fields.lua
if get(a.task, 'plan_tainted') then return 1 end
for _, id in ipairs(a.dependencies) do
  if call('SISMEMBER', P .. 'taints:' .. a.task, id) == 1 then return 1 end
end
return 0
