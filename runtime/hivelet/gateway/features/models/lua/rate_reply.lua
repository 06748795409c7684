-- Journals whether a model's reply passed its checks, and adds that to the model's statistics.
-- Arguments: those of `record`; of, the journal key of the call; and outcomes, which maps each dimension to a boolean.
-- Requires: core/lua/lib/record.lua
-- Requires: features/models/lua/lib/stats.lua
return record(function()
  for dimension, right in pairs(a.outcomes) do observe(a.task, a.of, dimension, right) end
end)
