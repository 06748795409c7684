-- Reads what a decision about a task's next effect needs. An amount with no limit is nil.
-- Arguments: task, fence, worker, key.
-- Requires: core/lua/lib/budgets.lua
-- Requires: core/lua/lib/states.lua
if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
local function left(what)
  local amount = left_of(what, a.task)
  return amount ~= math.huge and math.max(amount, 0)
end
local run, task_config, deadline, tainted, stream_owner, upgraded = get(a.task, 'run', 'brief', 'deadline', 'tainted', 'voice',
  'upgraded')
return {
  {run, task_config, tainted, stream_owner, deadline - clock(run), upgraded, call('GET', P .. 'catalog:version')},
  {left('tasks'), left('tokens'), left('usd'), get(run, 'tokens', 'usd')},
  {call('HGET', P .. 'headers:' .. a.task, a.key), call('HGET', P .. 'answers:' .. a.task, a.key)},
  call('HEXISTS', P .. 'asking:' .. a.task, a.key),
  call('HMGET', P .. 'approvals:' .. a.task, a.key, a.key .. ' by', a.key .. ' fence'),
}
