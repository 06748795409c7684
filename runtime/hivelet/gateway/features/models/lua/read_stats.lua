-- Returns the statistics of each given model.
-- Arguments: ids.
local found = {}
for index, id in ipairs(a.ids) do
  found[index] = {call('HGETALL', P .. 'learnt:' .. id .. ' calls'), call('HGETALL', P .. 'learnt:' .. id .. ' outcomes')}
end
return found
