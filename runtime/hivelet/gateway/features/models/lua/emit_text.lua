-- Adds some of a model's text to the run's log. It needs no lease, because the model call itself needs none.
-- Arguments: task, stream_owner, kind, text.
-- Requires: core/lua/lib/waits.lua
local state = get(a.task, 'state')
if state and not ENDED[state] then emit(a.task, a.stream_owner, a.kind, a.text) end
