-- Journals the result of a remote tool call.
-- Arguments: those of `record_call`.
-- Requires: core/lua/lib/record.lua
return record_call()
