-- Keeps the turns of a conversation in order, and stores each turn when its run ends.
-- Requires: core/lua/lib/kept.lua

-- Notes that a thread, a context or a session belongs to a user, so that it can be exported and forgotten.
local function own(user, id, ms)
  local key = P .. 'owned:' .. user
  call('ZADD', key, now + ms, id)
  call('ZREMRANGEBYSCORE', key, '-inf', '(' .. digits(now))
  call('PEXPIREAT', key, digits(call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]))
end

-- Restarts a conversation's idle timer. A conversation with a turn in progress is not idle.
local function keep_context(id)
  local user, ms = unpack(call('HMGET', P .. 'context:' .. id, 'user', 'idle'))
  if not user then return end
  if call('EXISTS', P .. 'line:' .. id) == 1 then ms = digits(WAIT_SECONDS * 1000) end
  call('PEXPIRE', P .. 'context:' .. id, ms)
  call('PEXPIRE', P .. 'thread:' .. id, ms)
  call('PEXPIRE', P .. 'long:' .. id, ms)
  expire_kept(id)
  own(user, id, ms)
end

-- Deletes a thread or a conversation, with all that it keeps. Returns 1 if it had turns.
local function delete_thread(id)
  local had_turns = call('UNLINK', P .. 'thread:' .. id)
  call('UNLINK', P .. 'context:' .. id, P .. 'long:' .. id)
  expire_kept(id)
  return had_turns
end

-- Opens a conversation. `given` has key, user, about and ms. A conversation that is already open keeps its idle time,
-- unless `longer` is set and the new time is longer.
local function open_context(given, longer)
  local key = P .. 'context:' .. given.key
  local idle = tonumber(call('HGET', key, 'idle'))
  if not idle or (longer and idle < given.ms) then
    call('HSET', key, 'user', given.user, 'about', given.about, 'idle', given.ms)
  end
  keep_context(given.key)
end

-- Notes a new turn for the list of chats. A conversation is listed once a caller has named it in a request.
-- Call `keep_context` afterwards.
local function begin_chat_turn(id, run, title, is_named)
  local key = P .. 'long:' .. id
  if call('HSETNX', key, 'title', title) == 1 and not is_named then call('HSET', key, 'unlisted', 1) end
  if is_named then call('HDEL', key, 'unlisted') end
  call('HSET', key, 'updated', now, 'turn ' .. get(run, 'place'), '{"run":"' .. run .. '"}')
end

-- Keeps what a chat shows of a turn beside its messages, because the conversation may outlive the run.
local function end_chat_turn(id, run)
  local place, born, inputs, changes, left, tool_calls, retry_of, tokens, usd, unsure_tokens, unsure_usd = get(run, 'place',
    'born', 'inputs', 'last_changes', 'left_files', 'all_tool_calls', 'retry_of', 'tokens', 'usd', 'unconfirmed_tokens',
    'unconfirmed_usd')
  -- A call that is being canceled has not been settled yet.
  local held_tokens, held_usd = get(run, 'tokens_held', 'usd_held')
  local function with_held(amount, held) return digits((amount or 0) + (held or 0)) end
  local facts = cjson.encode({run = run, state = get(run, 'state'), born_us = born, ended_ms = digits(now),
    tool_calls = tool_calls or 0, retry_of = retry_of or nil,
    tokens = with_held(tokens, held_tokens), nanos = with_held(usd, held_usd),
    unconfirmed_tokens = with_held(unsure_tokens, held_tokens), unconfirmed_nanos = with_held(unsure_usd, held_usd)})
  call('HSET', P .. 'long:' .. id, 'turn ' .. place, facts:sub(1, -2) .. ',"inputs":' .. inputs .. ',"changes":'
    .. (changes or '{}') .. ',"left_files":' .. (left or '{}') .. ',"decided":['
    .. table.concat(call('LRANGE', P .. 'decided:' .. run, 0, -1), ',') .. ']}')
end

-- Returns whether a run waits for a person, or for an event or a time that may be far off.
local function waits_long(run)
  return call('EXISTS', P .. 'questions:' .. run) == 1 or tonumber(get(run, 'long_waits') or 0) > 0
end

-- Starts the next turn of a run's conversation, unless another turn is running. A turn in a long wait blocks none.
local function start_next_turn(run)
  local conversation, first = get(run, 'conversation'), nil
  if not conversation then return end
  for _, each in ipairs(call('LRANGE', P .. 'line:' .. conversation, 0, -1)) do
    if not waits_long(each) then
      if not get(each, 'behind') then return end
      first = first or each
    end
  end
  if first then
    call('HDEL', task(first), 'behind')
    move(first, 'queued')
  end
end

-- Returns the entry that holds a turn's position in its conversation while the turn is in progress.
local function placeholder(run) return '0{"run":"' .. run .. '"}' end

-- Adds the messages that were saved for a turn to `found`.
local function collect(id, turn, found)
  for index = 1, call('HGET', P .. 'steps:' .. id, turn) or 0 do
    found[#found + 1] = call('HGET', P .. 'steps:' .. id, turn .. ' ' .. index)
  end
  return found
end

-- Returns a run's turn in its stored form, with `field` set to `json`. A request that was not approved is left out.
local function turn_of(run, field, json)
  local request, unapproved, tainted = get(run, 'said', 'unapproved', 'tainted')
  local turns, tainted_steps = unpack(call('HMGET', P .. 'steps:' .. run, 'conversation', 'tainted'))
  local steps = {}
  for turn in (turns or ''):gmatch('%S+') do collect(run, turn, steps) end
  -- The turn is built in one expression, because each concatenation copies and hashes the whole text.
  return (tainted or tainted_steps or '0') .. (unapproved and '{"withheld":' or '{"request":')
    .. (unapproved and 'true' or request) .. ',"steps":[' .. table.concat(steps, ',') .. '],"asked":['
    .. table.concat(call('LRANGE', P .. 'turns:' .. run, 0, -1), ',') .. '],"' .. field .. '":' .. json .. '}'
end

-- Adds a task's turn to its thread, once. `error` is the JSON of why it failed, if it did.
local function end_thread_turn(id, turn, error)
  local key = P .. 'steps:' .. id
  local thread, user, ms = (call('HGET', key, turn .. ' thread') or ''):match('^(%S+) (%S+) (%d+)$')
  if not thread then return end
  local steps = collect(id, turn, {})
  call('RPUSH', P .. 'thread:' .. thread, (get(id, 'tainted') or '0') .. '{"steps":[' .. table.concat(steps, ',')
    .. '],"error":' .. (error or 'null') .. '}')
  call('PEXPIRE', P .. 'thread:' .. thread, ms)
  own(user, thread, ms)
  expire_kept(thread)
  for index, message in ipairs(steps) do
    -- A quote inside a text is escaped, so only a reference to a file matches.
    if message:find('{"digest":"', 1, true) then keep_run_files(thread, (get(id, 'run'))) end
    call('HDEL', key, turn .. ' ' .. index)
    call('HINCRBY', key, 'bytes', -#message)
  end
  call('HSET', key, turn .. ' thread', 'ended')
end

-- Stores the turns that a task leaves unfinished in threads, and its own turn of the conversation. `reply` is the
-- task's result as a message, if it completed.
local function end_turns(id, reply)
  local conversation, place, reason, why = get(id, 'conversation', 'place', 'reason', 'why')
  local threads = call('HGET', P .. 'steps:' .. id, 'threads')
  if not (conversation or threads) then return end
  local error = cjson.encode({reason = reason or 'Canceled', message = why or 'Its task ended first.'})
  for turn in (threads or ''):gmatch('%S+') do end_thread_turn(id, turn, error) end
  if conversation then
    local thread = P .. 'thread:' .. conversation
    local turn = turn_of(id, reply and 'reply' or 'error', reply or error)
    if place then
      -- The conversation may have been ended or forgotten meanwhile.
      if call('LINDEX', thread, place) == placeholder(id) then
        call('LSET', thread, place, turn)
        end_chat_turn(conversation, id)
      end
    elseif call('EXISTS', P .. 'context:' .. conversation) == 1 then
      -- Storage format 1 kept no placeholder for a turn.
      call('RPUSH', thread, turn)
    end
    if get(id, 'unapproved') then call('HDEL', P .. 'long:' .. conversation, id .. ' user') end
    if not reply then call('HDEL', P .. 'long:' .. conversation, id .. ' assistant') end
    call('HDEL', task(id), 'said')
    call('LREM', P .. 'line:' .. conversation, 1, id)
    keep_context(conversation)
    start_next_turn(id)
  end
  call('DEL', P .. 'steps:' .. id)
end
