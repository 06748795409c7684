-- Adds a version of a type's schema, unless it has that one. Returns the version, or 0 at a limit.
-- Arguments: type, schema, versions and types (the limits), and renew to make an older version the newest again.
local key = P .. 'schema:' .. a.type
local known, count = call('LPOS', key, a.schema, 'RANK', -1), call('LLEN', key)
if known and not (a.renew and known + 1 < count) then return known + 1 end
if count >= a.versions or (count == 0 and call('SCARD', P .. 'schemas') >= a.types) then return 0 end
call('SADD', P .. 'schemas', a.type)
return call('RPUSH', key, a.schema)
