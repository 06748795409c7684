-- Ends a task for its worker.
-- Arguments: task, fence, worker, state, outcome; and perhaps reply, its result as a message.
if not holds(a.task, a.fence, a.worker) then return 'stale' end
local conversation, said = get(a.task, 'conversation', 'said')
if a.reply and conversation and call('EXISTS', P .. 'context:' .. conversation) == 1 then
  add_turn(conversation, a.task, '[' .. said .. ',' .. a.reply .. ']')
  keep_context(conversation)
end
finish(a.task, a.state, a.outcome)
return 'ok'
