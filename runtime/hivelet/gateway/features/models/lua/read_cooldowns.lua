-- Reads for how long each of some models rests, and why.
-- Arguments: ids.
local found = {}
for index, id in ipairs(a.ids) do
  found[index] = {call('PTTL', P .. 'resting:' .. id), call('GET', P .. 'resting:' .. id)}
end
return found
