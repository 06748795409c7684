-- Ends a task with the outcome that its worker reports.
-- Arguments: task, fence, worker, state, result (the outcome); and optionally reply, its result as a message, and
-- entered, as for park.lua; search_text, for the index of runs; and changed, the JSON of its outputs and of the changes
-- to its files since its last step.
-- With key, header, outcome and seconds, it first journals the task's last step. With run_fields, it returns a view of
-- the run whose root the task is.
-- Requires: core/lua/lib/views.lua
local has_lease, ending = leased(a.task, a.fence, a.worker)
if not has_lease then return 'stale' end
if a.key and not ending and not journal_write(a.task, a.key, a.header, a.outcome) then return 'stale' end
if a.entered then call('HSET', task(a.task), 'entered', a.entered) end
if a.changed then call('HSET', task(a.task), 'last_changes', a.changed) end
if ending then confirm_cancel(a.task) else finish(a.task, a.state, a.result, a.reply) end
return a.run_fields and view_of(a.task, a.run_fields)
