-- Journals a ranking of models.
-- Arguments: those of `record`; and optionally choice, to show with the task, or fallback_reason.
-- Requires: core/lua/lib/record.lua
-- Requires: features/models/lua/lib/stats.lua
return record(function()
  if a.choice then call('HSET', task(a.task), 'choice', a.choice, 'detours', '') end
  if a.fallback_reason then add_fallback_reason(a.task, a.fallback_reason) end
end)
