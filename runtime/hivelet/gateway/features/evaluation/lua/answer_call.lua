-- Journals the first of the matching recorded outcomes that the run has not used yet, or else the last of them again.
-- Arguments: those of `record`; run; and matches, each the place in the recording and the outcome.
-- Requires: core/lua/lib/record.lua
local field
for _, match in ipairs(a.matches) do
  field, a.outcome = 'replayed ' .. match[1], match[2]
  if not get(a.run, field) then break end
end
local known = record(function() call('HSET', task(a.run), field, 1) end)
return known == 'ok' and {a.outcome} or known
