-- Reads the items of a recorded prompt, the last first, and what the model was offered. A missing item is false, and
-- so is the last one of a chain that breaks off.
-- Arguments: task, link, offer.
local key, items, link = P .. 'contents:' .. a.task, {}, a.link
while link ~= '' and link ~= '-' do
  local before, name = (call('HGET', key, 'link ' .. link) or ''):match('^(%S*) (%S+)$')
  items[#items + 1], link = name and call('HGET', key, name) or false, before or ''
end
return {items, call('HGET', key, a.offer)}
