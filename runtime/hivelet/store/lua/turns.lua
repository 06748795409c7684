-- Reads as many of a thread's newest turns as fit, the newest first.
-- Arguments: thread, bytes.
local turns, left = {}, a.bytes
while true do
  local turn = call('LINDEX', P .. 'thread:' .. a.thread, -#turns - 1)
  if not turn or #turn > left then return turns end
  turns[#turns + 1], left = turn, left - #turn
end
