-- Reads a thread's turns, newest first, until their size exceeds `bytes`. Returns the number of turns, and those read.
-- Arguments: thread, bytes, first (how many turns at the start to skip); and optionally turns, to consider only that
-- many turns from the start, and reader, a run that may then read the turns' files.
-- Requires: core/lua/lib/conversations.lua
local key, turns, left = P .. 'thread:' .. a.thread, {}, a.bytes
local count = math.min(call('LLEN', key), a.turns or math.huge)

local function with_long_texts(turn)
  local function long(name) return name and call('HGET', P .. 'long:' .. a.thread, name) end
  local head, request_name, rest = turn:match('^(.{"request":){"long":"([^"]+)"[^}]*}()')
  local reference, reply_name = turn:sub(-400):match('],"reply":({"long":"([^"]+)"[^}]*}})$')
  local request, reply = long(request_name), long(reply_name)
  if not (request or reply) then return turn end
  local between = turn:sub(request and rest or 1, reply and -#reference - 1 or -1)
  return (request and head or '') .. (request or '') .. between .. (reply or '') .. (reply and '}' or '')
end

if a.reader then share_files(a.thread, a.reader) end
while #turns < count - a.first and left > 0 do
  local turn = call('LINDEX', key, count - #turns - 1)
  local run = turn:match('^0{"run":"([^"]+)"}$')
  if run then turn = turn_of(run, 'unfinished', 'true') end
  turn = with_long_texts(turn)
  turns[#turns + 1], left = turn, left - #turn
end
return {count, turns}
