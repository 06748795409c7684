-- Reads a thread's turns, the newest first, until they pass `bytes`. Returns how many it has, and those.
-- Arguments: thread, bytes, and perhaps turns, to read only so many of the first.
local key, turns, left = P .. 'thread:' .. a.thread, {}, a.bytes
local count = math.min(call('LLEN', key), a.turns or math.huge)
while #turns < count and left > 0 do
  local turn = call('LINDEX', key, count - #turns - 1)
  local run = turn:match('^0{"run":"([^"]+)"}$')
  if run then turn = turn_of(run, '"unfinished":true') end
  turns[#turns + 1], left = turn, left - #turn
end
return {count, turns}
