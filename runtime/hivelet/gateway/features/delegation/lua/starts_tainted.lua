-- Returns 1 if a plan's task would start tainted, because the plan itself or one of the task's dependencies is tainted.
-- Arguments: task, dependencies.
-- Requires: core/lua/lib/task_fields.lua
if get(a.task, 'plan_tainted') then return 1 end
for _, id in ipairs(a.dependencies) do
  if call('SISMEMBER', P .. 'taints:' .. a.task, id) == 1 then return 1 end
end
return 0
