-- Reads those blocks of the index of runs that have all the needles, the newest first. It stops after a few megabytes.
-- Returns the blocks, the `before` with which to go on, and whether the index has no older block.
-- Arguments: before and since, both times in microseconds; and needles.
local found, scanned, returned, before = {}, 0, 0, a.before
for _, block in ipairs(call('ZRANGE', P .. 'search:blocks', '(' .. before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 64)) do
  local text, has_all = call('GET', P .. 'search:' .. block) or '', true
  for _, needle in ipairs(a.needles) do has_all = has_all and text:find(needle, 1, true) end
  if has_all then found[#found + 1], returned = text, returned + #text end
  before, scanned = block, scanned + #text
  if scanned > 4000000 or returned > a.bytes or tonumber(block) <= tonumber(a.since) then break end
end
return {found, before, call('ZCOUNT', P .. 'search:blocks', '-inf', '(' .. before) == 0 and 1 or 0}
