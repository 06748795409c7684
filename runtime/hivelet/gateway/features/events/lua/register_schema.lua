-- Adds a version of an event type's schema, unless the type already has that schema. Returns the version's number, or 0
-- if a limit is reached.
-- Arguments: type, schema, versions and types (the limits), and renew to make an older version the newest again.
local key = P .. 'schema:' .. a.type
local known, count = call('LPOS', key, a.schema, 'RANK', -1), call('LLEN', key)
if known and not (a.renew and known + 1 < count) then return known + 1 end
if count >= a.versions or (count == 0 and call('SCARD', P .. 'schemas') >= a.types) then return 0 end
call('SADD', P .. 'schemas', a.type)
return call('RPUSH', key, a.schema)
