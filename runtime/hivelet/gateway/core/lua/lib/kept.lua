-- Keeps what a conversation or a thread has beside its turns, above all its files.
-- No content is copied. It stays with the run that stored it, whose files then last as long as the conversation.
-- Requires: core/lua/lib/states.lua

local function kept_key(id) return P .. 'kept:' .. id end
local function runs_of(id) return (call('HGET', kept_key(id), 'runs') or ''):gmatch('%S+') end

-- Lets a run's files expire with the run, or with the last conversation or thread that keeps them.
local function expire_files(run)
  local ms = call('PTTL', task(run))
  if ms == -1 then return end
  for _, id in ipairs(call('SMEMBERS', P .. 'holders:' .. run)) do ms = math.max(ms, call('PTTL', kept_key(id))) end
  ms = math.max(ms, 0)
  call('PEXPIRE', P .. 'files:' .. run, digits(ms))
  call('PEXPIRE', P .. 'holders:' .. run, digits(ms))
  if call('ZADD', P .. 'bucketed', 'XX', 'CH', now + ms, run) == 1 then due_at(now + ms) end
end

-- Returns the milliseconds that a thread has left, or less than 0 if it is gone.
local function time_left(id) return math.max(call('PTTL', P .. 'thread:' .. id), call('PTTL', P .. 'context:' .. id)) end

-- Lets all that a thread keeps expire with the thread, which may mean at once.
local function expire_kept(id)
  local runs = runs_of(id)
  if call('PEXPIRE', kept_key(id), digits(math.max(time_left(id), 0))) == 0 then return end
  for run in runs do expire_files(run) end
end

-- Sets a field of what a thread keeps, unless the thread has been ended or forgotten meanwhile.
local function keep_field(id, field, value)
  local ms = time_left(id)
  if ms <= 0 then return false end
  call('HSET', kept_key(id), field, value)
  call('PEXPIRE', kept_key(id), digits(ms))
  return true
end

local function keep_run_files(id, run)
  if call('EXISTS', P .. 'files:' .. run) == 0 or call('SISMEMBER', P .. 'holders:' .. run, id) == 1 then return end
  if keep_field(id, 'runs', run .. ' ' .. (call('HGET', kept_key(id), 'runs') or '')) then call('SADD', P .. 'holders:' .. run, id) end
end

-- Lets a run read the files of a thread. It can always read those of its own conversation.
local function share_files(id, run)
  local conversation, threads = get(run, 'conversation', 'file_threads')
  if id == conversation or (threads or ''):find(id, 1, true) or call('HEXISTS', kept_key(id), 'runs') == 0 then return end
  if call('EXISTS', task(run)) == 1 then call('HSET', task(run), 'file_threads', (threads or '') .. ' ' .. id) end
end

-- Returns the run whose files hold a part that `run` may read, if any does.
local function source_of(run, digest)
  if call('HEXISTS', P .. 'files:' .. run, digest) == 1 then return run end
  local conversation, threads = get(run, 'conversation', 'file_threads')
  for id in ((conversation or '') .. (threads or '')):gmatch('%S+') do
    for each in runs_of(id) do
      if call('HEXISTS', P .. 'files:' .. each, digest) == 1 then return each end
    end
  end
end

-- Returns the JSON object of a table whose values are JSON already.
local function json_of(files)
  local members = {}
  for path, file in pairs(files) do members[#members + 1] = cjson.encode(path) .. ':' .. file end
  return '{' .. table.concat(members, ',') .. '}'
end

-- Applies changes to the files of a run's conversation. A deleted file is 'null'.
local function keep_files(run, changes, tainted)
  local conversation = get(run, 'conversation')
  keep_run_files(conversation, run)
  if not next(changes) or not keep_field(conversation, 'tainted', call('HGET', kept_key(conversation), 'tainted') or 0) then return end
  if tainted then call('HSET', kept_key(conversation), 'tainted', 1) end
  for path, file in pairs(changes) do
    if file == 'null' then
      call('HDEL', kept_key(conversation), 'file ' .. path)
    else
      call('HSET', kept_key(conversation), 'file ' .. path, file)
    end
  end
end

-- Begins a turn, once: notes the files that it starts with, and adds those of its request to the conversation.
local function take_kept_files(run)
  local conversation, begun, unapproved, inputs, retry_of, tainted =
    get(run, 'conversation', 'earlier_files', 'unapproved', 'inputs', 'retry_of', 'tainted')
  if not conversation or begun or unapproved then return end
  local fields, files, is_tainted = call('HGETALL', kept_key(conversation)), {}, false
  for index = 1, #fields, 2 do
    if fields[index]:sub(1, 5) == 'file ' then files[fields[index]:sub(6)] = fields[index + 1] end
    is_tainted = is_tainted or (fields[index] == 'tainted' and fields[index + 1] == '1')
  end
  -- A retry starts as the failed turn did, and not with what that turn's failed steps have left behind.
  local first_try = retry_of and get(retry_of, 'conversation') == conversation and get(retry_of, 'earlier_files')
  call('HSET', task(run), 'earlier_files', first_try or json_of(files))
  if is_tainted and next(files) then call('HSET', task(run), 'tainted', 1) end
  local added = {}
  for path, file in pairs(cjson.decode(inputs)) do added['inputs/' .. path] = cjson.encode(file) end
  keep_files(run, added, tainted)
end

-- Returns the changes that a task has made to its files, as far as it has reported them.
local function changes_of(id)
  local fields, changes = call('HGETALL', P .. 'workspace:' .. id), {}
  for index = 1, #fields, 2 do changes[fields[index]] = fields[index + 1] end
  for path, file in pairs(cjson.decode(get(id, 'last_changes') or '{}')) do changes[path] = file end
  return changes
end

-- Hands the files of a task that has ended to the next turn, if the task is a turn of a conversation.
local function keep_workspace(id)
  local run, is_turn, tainted = get(id, 'run', 'is_turn', 'tainted')
  if not (is_turn or id == run) or not get(run, 'conversation') then return end
  take_kept_files(run)
  if not get(run, 'unapproved') then keep_files(run, changes_of(id), tainted) end
end

-- Keeps the files with which a sandbox's `store_files` has completed, until the sandbox's next call has completed.
local function keep_unreported_files(id, outcome)
  local owner, name, pool, run = get(id, 'sandbox', 'name', 'seat', 'run')
  local field, conversation = 'unreported ' .. pool, owner:match('^kept:(.*)')
  if name ~= 'store_files' then return call('HDEL', P .. owner, field) end
  local parses, decoded = pcall(cjson.decode, outcome)
  if not (parses and decoded.files) then return end
  if not conversation then return call('HSET', P .. owner, field, cjson.encode(decoded.files)) end
  if keep_field(conversation, field, cjson.encode(decoded.files)) then keep_run_files(conversation, run) end
end

-- Notes the outputs of a run that did not complete. For a swarm, those are the outputs of its plan's tasks.
local function note_left_files(run)
  local found, count, planned = {}, 0, {}
  local function add(id, folder)
    for path, file in pairs(changes_of(id)) do
      if path:sub(1, 8) == 'outputs/' and file ~= 'null' and count < FILES then
        found[folder .. path:sub(9)], count = file, count + 1
      end
    end
  end
  add(run, '')
  for _, id in ipairs(count == 0 and get(run, 'seat'):find('/') and call('LRANGE', P .. 'tasks:' .. run, 1, -1) or {}) do
    local parent, is_planned = get(id, 'parent', 'planned')
    if parent == run and is_planned then planned[#planned + 1] = id end
  end
  for _, id in ipairs(planned) do add(id, #planned == 1 and '' or get(id, 'name'):gsub('%[(%d+)%]$', '/%1') .. '/') end
  if count > 0 then call('HSET', task(run), 'left_files', json_of(found)) end
end
