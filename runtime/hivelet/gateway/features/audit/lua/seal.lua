-- Adds a seal over the records `first` to `last`, unless another gateway has already sealed them. Then deletes old
-- records, but only in whole sealed batches, and never any of the newest `keep` records.
-- Arguments: first, last, token, keep.
local newest = call('XREVRANGE', P .. 'seals', '+', '-', 'COUNT', 1)[1]
if (newest and newest[1] or '0-0') ~= '0-' .. (a.first - 1) then return 0 end
call('XADD', P .. 'seals', '0-' .. a.last, 'token', a.token)
local old = a.last > a.keep and call('XREVRANGE', P .. 'seals', '0-' .. (a.last - a.keep), '-', 'COUNT', 1)[1]
if old then
  for _, stream in ipairs({'audit', 'seals'}) do call('XTRIM', P .. stream, 'MINID', '0-' .. (old[1]:sub(3) + 1)) end
end
return 1
