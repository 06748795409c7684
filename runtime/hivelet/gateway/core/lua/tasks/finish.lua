-- Ends a task for its worker.
-- Arguments: task, fence, worker, state, outcome; and perhaps reply, its result as a message.
-- Requires: core/lua/lib/tasks.lua
local has_lease, ending = leased(a.task, a.fence, a.worker)
if not has_lease then return 'stale' end
if ending then confirm_cancel(a.task) else finish(a.task, a.state, a.outcome, a.reply) end
return 'ok'
