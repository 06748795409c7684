-- Journals an effect that changes nothing else.
-- Arguments: those of `record`.
-- Requires: core/lua/lib/record.lua
return record()
