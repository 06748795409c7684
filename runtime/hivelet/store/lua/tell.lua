-- Logs some of a model's text. It takes no lease, like the call that it comes from.
-- Arguments: task, voice, kind, text.
local state = get(a.task, 'state')
if state and not ENDED[state] then tell(a.task, a.voice, a.kind, a.text) end
