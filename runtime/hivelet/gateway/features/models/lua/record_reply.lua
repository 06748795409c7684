-- Journals the result of a model call.
-- Arguments: those of `record_call`; and optionally
--   model             the profile of the last model that the call tried
--   id, sums          the model's id, and what this call adds to its statistics
--   fallback_reason   why that model was not the first choice
--   unavailable       a model that an outage kept from answering first
--   errors            the error of each model that its provider has failed, by the model's id
--   settled, draft, draft_text   as for settle.lua, if the last attempt has not been settled yet
--   draft_digest      the digest of draft_text
-- Requires: core/lua/lib/budgets.lua
-- Requires: core/lua/lib/drafts.lua
-- Requires: core/lua/lib/record.lua
-- Requires: features/models/lua/lib/stats.lua
if a.settled then settle(a.settled.id, a.settled.tokens, a.settled.usd, a.settled.ending) end
local result = record_call(function()
  -- A model that has answered stays the task's model, even if a stronger one then fails.
  if a.model then call(a.sums and 'HSET' or 'HSETNX', task(a.task), 'model', a.model) end
  if a.unavailable then call('HSET', task(a.task), 'unavailable', a.unavailable) end
  for id, error in pairs(a.errors or {}) do call('SET', P .. 'failing:' .. id, error, 'EX', 3600) end
  if a.sums then
    call('DEL', P .. 'failing:' .. a.id)
    add_stats('calls', a.id, a.sums)
    call('HSET', P .. 'replies:' .. a.task, a.key, a.id)
  end
  if a.fallback_reason then add_fallback_reason(a.task, a.fallback_reason) end
end)
end_draft(result == 'ok' and a.draft_digest)
return result
