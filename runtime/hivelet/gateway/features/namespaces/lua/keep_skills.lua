-- Stores archives, and drops old ones. An archive that is no longer current stays until no run is unfinished, or until
-- `most` others have been retired after it.
-- Returns the current digests whose archives are not stored yet.
-- Arguments: current (digests), most, and new (the digests of the archives in ARGV[2..]).
local SKILLS, RETIRED = P .. 'skills', P .. 'skills:retired'
for index, digest in ipairs(a.new) do call('HSET', SKILLS, digest, ARGV[index + 1]) end

local current, missing = {}, {}
for _, digest in ipairs(a.current) do
  current[digest] = true
  if call('ZSCORE', RETIRED, digest) then call('ZREM', RETIRED, digest) end
  if call('HEXISTS', SKILLS, digest) == 0 then missing[#missing + 1] = digest end
end
for _, digest in ipairs(call('HKEYS', SKILLS)) do
  if not current[digest] then call('ZADD', RETIRED, 'NX', now, digest) end
end
local kept = call('EXISTS', P .. 'runs') == 1 and a.most or 0
for _, digest in ipairs(call('ZRANGE', RETIRED, 0, -kept - 1)) do
  call('HDEL', SKILLS, digest)
  call('ZREM', RETIRED, digest)
end
return missing
