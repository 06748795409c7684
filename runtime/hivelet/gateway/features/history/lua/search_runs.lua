-- Reads those blocks of the index in which a run has all the needles, the newest first. It stops after a few megabytes.
-- Returns the blocks, the `before` with which to go on, and whether the index has no older block.
-- Arguments: before and since, both times in microseconds; needles; and bytes, the size of reply at which to stop.

-- Returns the runs that have a needle in one of their lines, and are among `earlier` if that is given. Of a run's id,
-- only the start counts. With `any`, it stops at the first such run.
local function runs_with(text, needle, earlier, any)
  local found, at = {}, text:find(needle, 1, true)
  while at do
    local mark, line_end = text:find('\31', math.max(at - 1, 1), true), text:find('\n', at, true)
    local run = mark and mark < line_end and text:sub(mark + 1, line_end - 1)
    if run and (not earlier or earlier[run]) then
      found[run] = true
      if any then break end
    end
    at = text:find(needle, line_end + 1, true)
  end
  return found
end

local function has_match(text)
  for _, needle in ipairs(#a.needles > 1 and a.needles or {}) do
    if not text:find(needle, 1, true) then return false end
  end
  local runs
  for index, needle in ipairs(a.needles) do
    runs = runs_with(text, needle, runs, index == #a.needles)
    if not next(runs) then return false end
  end
  return true
end

local found, scanned, returned, before = {}, 0, 0, a.before
for _, block in ipairs(call('ZRANGE', P .. 'search:blocks', '(' .. before, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 64)) do
  local text = call('GET', P .. 'search:' .. block) or ''
  if has_match(text) then found[#found + 1], returned = text, returned + #text end
  before, scanned = block, scanned + #text
  if scanned > 2000000 or returned > a.bytes or tonumber(block) <= tonumber(a.since) then break end
end
return {found, before, call('ZCOUNT', P .. 'search:blocks', '-inf', '(' .. before) == 0 and 1 or 0}
