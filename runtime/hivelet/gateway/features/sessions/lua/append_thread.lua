-- Journals the end of a turn, and adds the turn to its thread.
-- Arguments: those of `record`, and turn, the journal key at which the turn began.
-- Requires: core/lua/lib/record.lua
return record(function() end_thread_turn(a.task, a.turn) end)
