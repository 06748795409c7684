-- Notes the beginning and the end of a draft. The text in between never comes to Redis: see core/drafts.py.
-- Requires: core/lua/lib/waits.lua

-- Begins a draft of `owner`, which is the task that makes the model call or one of its ancestors. Returns its number.
local function begin_draft(owner)
  local number, parent, key = call('HINCRBY', task(owner), 'drafts', 1), get(owner, 'parent', 'key')
  call('HSET', task(owner), 'drafting', number)
  if key then wake_follower(parent, key) end
  return number
end

-- Logs the text of the draft that `a.draft` describes with owner and number, unless a later draft has begun.
-- `digest` is that of a text which has become the call's reply.
local function end_draft(digest)
  if not a.draft then return end
  local owner = a.draft.owner
  local run, number = get(owner, 'run', 'drafting')
  if tonumber(number) ~= a.draft.number then return end
  call('HDEL', task(owner), 'drafting')
  signal('log:' .. run)
  if a.draft_text == '' then return end
  local tainted = a.draft.tainted and 1
  log(run, owner, 'draft', a.draft_text, tainted, a.draft.number)
  if digest then log(run, owner, 'drafted', digest, tainted) end
end
