-- Logs some of a model's text. It takes no lease, like the call that it comes from.
-- Arguments: task, voice, kind, text.
-- Requires: core/lua/lib/waits.lua
local state = get(a.task, 'state')
if state and not ENDED[state] then emit(a.task, a.stream_owner, a.kind, a.text) end
