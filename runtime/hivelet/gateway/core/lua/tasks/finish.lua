-- Ends a task with the outcome that its worker reports.
-- Arguments: task, fence, worker, state, outcome; and optionally reply, its result as a message, and entered, as for
-- park.lua; search_text, for the index of runs; and changed, the JSON of its outputs and of the changes to its files since its last step.
-- Requires: core/lua/lib/tasks.lua
local has_lease, ending = leased(a.task, a.fence, a.worker)
if not has_lease then return 'stale' end
if a.entered then call('HSET', task(a.task), 'entered', a.entered) end
if a.changed then call('HSET', task(a.task), 'last_changes', a.changed) end
if ending then confirm_cancel(a.task) else finish(a.task, a.state, a.outcome, a.reply) end
return 'ok'
