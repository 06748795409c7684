-- Returns the remaining time and the cause of each given model's cooldown.
-- Arguments: ids.
local found = {}
for index, id in ipairs(a.ids) do
  found[index] = {call('PTTL', P .. 'resting:' .. id), call('GET', P .. 'resting:' .. id)}
end
return found
