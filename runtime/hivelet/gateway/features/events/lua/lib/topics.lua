-- Matches event types, and delivers an event to a waiting task.
-- Requires: core/lua/lib/tasks.lua

-- Returns whether an event type matches a pattern. `*` is the only wildcard, so it is correct to match each literal
-- piece at its first occurrence, and the search never backtracks.
local function fits(pattern, type)
  local at, pieces = 1, {}
  for piece in (pattern .. '*'):gmatch('([^*]*)%*') do pieces[#pieces + 1] = piece end
  for index, piece in ipairs(pieces) do
    local from = index == #pieces and math.max(at, #type - #piece + 1) or at
    local first, last = type:find(piece, from, true)
    if not first or (index == 1 and first ~= 1) then return false end
    at = last + 1
  end
  return true
end

local function has_received(id, number) return call('HEXISTS', P .. 'cursors:' .. id, digits(number)) == 1 end

-- Drops some of a task's marks of events that have expired, so that a task that lives long does not collect them.
local function drop_expired_cursors(id)
  local sample = call('HRANDFIELD', P .. 'cursors:' .. id, 4, 'WITHVALUES')
  for index = 1, #sample, 2 do
    local number = sample[index + 1] == '1' and sample[index] or sample[index + 1]
    if call('EXISTS', P .. 'event:' .. number) == 0 then call('HDEL', P .. 'cursors:' .. id, sample[index]) end
  end
end

-- Answers a wait with a stored event. `field` is the event's type, followed by the subject that the task waited for.
local function deliver_event(id, key, field, number, stored)
  drop_expired_cursors(id)
  call('HSET', P .. 'cursors:' .. id, field, digits(number), digits(number), 1)
  if stored:sub(1, 1) == '1' then call('HSET', task(id), 'tainted', 1) end
  answer(id, key, '{"value":' .. stored:sub(2) .. '}')
end
