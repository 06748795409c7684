-- Claims the members of `notices` or `pushes` that are due. Each is due again after `ms`, unless it is delivered.
-- Arguments: index, ms.
local due = call('ZRANGE', P .. a.index, '-inf', now, 'BYSCORE', 'LIMIT', 0, 100)
for _, id in ipairs(due) do call('ZADD', P .. a.index, now + a.ms, id) end
return due
