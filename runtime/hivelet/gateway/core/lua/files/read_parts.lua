-- Reads parts of files, each with the run that holds it, or returns 'large' if they add up to more than `most` bytes.
-- Arguments: run, digests, most.
-- Requires: core/lua/lib/kept.lua
local bytes, found = 0, {}
for index, digest in ipairs(a.digests) do
  local source = source_of(a.run, digest)
  bytes = bytes + (source and call('HSTRLEN', P .. 'files:' .. source, digest) or 0)
  if bytes > a.most then return 'large' end
  found[index] = source and {call('HGET', P .. 'files:' .. source, digest), source} or false
end
return found
