-- Journals the result of a model call.
-- Arguments: those of `record_call`; and optionally
--   model             the profile of the last model that the call tried
--   id, sums          the model's id, and what this call adds to its statistics
--   fallback_reason   why that model was not the first choice
-- Requires: core/lua/lib/record.lua
-- Requires: features/models/lua/lib/stats.lua
return record_call(function()
  if a.model then call('HSET', task(a.task), 'model', a.model) end
  if a.sums then
    add_stats('calls', a.id, a.sums)
    call('HSET', P .. 'replies:' .. a.task, a.key, a.id)
  end
  if a.fallback_reason then add_fallback_reason(a.task, a.fallback_reason) end
end)
