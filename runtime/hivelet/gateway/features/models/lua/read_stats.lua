-- Reads what has been learnt of some models.
-- Arguments: ids.
local found = {}
for index, id in ipairs(a.ids) do
  found[index] = {call('HGETALL', P .. 'learnt:' .. id .. ' calls'), call('HGETALL', P .. 'learnt:' .. id .. ' outcomes')}
end
return found
