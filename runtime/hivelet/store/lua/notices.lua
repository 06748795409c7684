-- Claims the questions that are due a notice. Each is due again after `ms`, unless its notice gets through.
-- Arguments: ms.
local due = call('ZRANGE', P .. 'notices', '-inf', now, 'BYSCORE', 'LIMIT', 0, 20)
for _, id in ipairs(due) do call('ZADD', P .. 'notices', now + a.ms, id) end
return due
