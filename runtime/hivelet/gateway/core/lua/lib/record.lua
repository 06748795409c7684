-- Journals the answer to an effect. A feature passes `apply` to make its own writes in the same transition.
-- Requires: core/lua/lib/tasks.lua

-- Notes that a task had to run without something, such as part of a prompt, a server's tools, or memory.
local function note(id, text)
  local before = get(id, 'notes') or ''
  if #before < 1000 and not before:find(text, 1, true) then call('HSET', task(id), 'notes', before .. text .. '\n') end
end

local function add_taint_and_notes()
  if a.taints then call('HSET', task(a.task), 'tainted', 1) end
  for _, each in ipairs(a.notes or {}) do note(a.task, each) end
end

-- Writes a whole journal entry under the task's lease. The first write at a key wins, and a later one gets it back.
-- Arguments: task, fence, worker, key, header, outcome; and optionally taints, and notes on what the task went without.
local function record(apply)
  if not holds_lease(a.task, a.fence, a.worker) then return 'stale' end
  local known = call('HGET', P .. 'answers:' .. a.task, a.key)
  if known then return {known} end
  audit()
  record_choice()
  if not journal_write(a.task, a.key, a.header, a.outcome) then return 'stale' end
  if apply then apply() end
  add_taint_and_notes()
  wake_follower(a.task, a.key)
  return 'ok'
end

-- Journals a call that the gateway made. Unlike `record` it needs no lease, because the call counts even if the worker
-- has died.
local function record_call(apply)
  end_call(a.task, a.key)
  local state, ending = get(a.task, 'state', 'ending')
  if not state or ENDED[state] or ending then return 'stale' end
  local known = call('HGET', P .. 'answers:' .. a.task, a.key)
  if known then return {known} end
  record_choice()
  if apply then apply() end
  add_taint_and_notes()
  if call('HEXISTS', P .. 'headers:' .. a.task, a.key) == 0 and not journal_write(a.task, a.key, a.header) then
    return 'stale'
  end
  answer(a.task, a.key, a.outcome)
  return 'ok'
end
