-- Reads parts of a run's files, or returns 'large' if they add up to more than `most` bytes.
-- Arguments: run, digests, most.
local key, bytes, found = P .. 'files:' .. a.run, 0, {}
for index, digest in ipairs(a.digests) do
  bytes = bytes + call('HSTRLEN', key, digest)
  if bytes > a.most then return 'large' end
  found[index] = call('HGET', key, digest)
end
return found
