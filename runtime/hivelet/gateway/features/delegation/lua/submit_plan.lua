-- Journals an accepted plan, and stores its tasks.
-- Arguments: those of `record`; plan, which maps each id to its task; and callers_plan, if the run's caller wrote it.
-- If a person has approved it, `approved` has all the rights that were approved so far.
-- Requires: core/lua/lib/record.lua
return record(function()
  for id, planned in pairs(a.plan) do call('HSET', P .. 'plan:' .. a.task, id, planned) end
  call('HSET', task(a.task), 'callers_plan', a.callers_plan and 1 or 0)
  if a.approved then call('HSET', task(a.task), 'approved_rights', a.approved) end
  if get(a.task, 'tainted') then call('HSET', task(a.task), 'plan_tainted', 1) end
end)
