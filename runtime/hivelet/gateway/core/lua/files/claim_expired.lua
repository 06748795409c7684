-- Claims runs that have expired, and still have parts in the bucket.
-- Arguments: claim_ms.
local DAY, expired = 86400000, {}
for _, run in ipairs(call('ZRANGE', P .. 'bucketed', '-inf', now, 'BYSCORE', 'LIMIT', 0, 20)) do
  local left = call('PTTL', P .. 'files:' .. run)
  if left == -2 then expired[#expired + 1] = run end
  schedule('bucketed', now + (left == -2 and a.claim_ms or left == -1 and DAY or left), run)
end
return expired
