-- Reads a task's hash, checks its lease, and stores audit records.
-- Requires: core/lua/lib/traces.lua

local ENDED = {completed = true, failed = true, rejected = true, canceled = true}
local ACTIVE = {queued = 1, running = 1}

local function task(id) return P .. 'task:' .. id end
local function get(id, ...) return unpack(call('HMGET', task(id), ...)) end
local function failure(reason, message) return cjson.encode({error = {reason = reason, message = message}}) end

-- Returns the time after which an event must have been published for a task to receive it.
local function events_since(id)
  local inherited, born = get(id, 'events_since', 'born')
  return inherited or born
end

local function log(run, id, kind, text, tainted, draft)
  call('RPUSH', P .. 'log:' .. run, cjson.encode({id, kind, text, tainted or (draft and 0) or nil, draft}))
  signal('log:' .. run)
end

-- Returns whether a worker has a task's lease and, if the task is being canceled, the outcome that it will have.
local function leased(id, fence, worker)
  local state, current, holder, ending = get(id, 'state', 'fence', 'worker', 'ending')
  return state == 'running' and tonumber(current) == tonumber(fence) and holder == worker, ending
end

-- Returns whether a worker may still act for a task: it has the lease, and the task is not being canceled.
local function holds_lease(id, fence, worker)
  local has_lease, ending = leased(id, fence, worker)
  return has_lease and not ending
end

-- Calls `visit` on a task and on each of its ancestors.
local function each_ancestor(id, visit)
  while id do
    visit(id)
    id = get(id, 'parent')
  end
end

local function is_within(id, top)
  while id and id ~= top do id = get(id, 'parent') end
  return id == top
end

local decision
local function link_decision(id)
  if decision and call('RPUSH', P .. 'decisions:' .. id, decision) > TASK_DECISIONS then
    call('LPOP', P .. 'decisions:' .. id)
  end
end

-- Journals the choice of models that comes with a model call, before the script's other writes. `a.choice_entry` has
-- key, header and outcome, and `shown` if the task is to show the choice.
local function record_choice()
  local entry = a.choice_entry
  if not entry or call('HLEN', P .. 'headers:' .. a.task) >= JOURNAL_ENTRIES then return end
  if call('HSETNX', P .. 'headers:' .. a.task, entry.key, entry.header) == 0 then return end
  call('HSET', P .. 'answers:' .. a.task, entry.key, entry.outcome)
  call('HINCRBY', task(a.task), 'journal_bytes', #entry.key + #entry.header + #entry.outcome)
  if entry.shown then call('HSET', task(a.task), 'choice', entry.shown, 'detours', '') end
end

-- Stores the audit record of this transition. Call it before any other write, because an action must not happen if the
-- record that allows it cannot be stored. A gateway soon looks at the tenant, and seals the record.
local function audit()
  if not a.audit or audited == 1 then return end
  local stored = redis.pcall('XADD', P .. 'audit', '0-*', 'record', a.audit)
  if type(stored) == 'table' and a.must_audit then error({err = 'UNAUDITED'}) end
  audited, decision = 1, type(stored) == 'string' and stored
  due_at(now + 2000)
  if call('EXISTS', task(a.audit_task)) == 1 then link_decision(a.audit_task) end
  trace_tool_call(true)
  record_choice()
  if a.uses_approval then call('HSET', P .. 'approvals:' .. a.task, a.key .. ' fence', a.fence) end
end
