-- Reads a batch of audit records, the newest first. Returns those that have all the needles, with the id and the
-- line of the last record that it has read, unless that is the oldest.
-- Arguments: start, as for XREVRANGE; count; most, the number of records to return; groups, of each of which a
-- record must have one text; and words, all of which it must have in lower case.
local function matches(line)
  for _, group in ipairs(a.groups) do
    local has_one = false
    for _, needle in ipairs(group) do has_one = has_one or line:find(needle, 1, true) end
    if not has_one then return false end
  end
  local text = #a.words > 0 and line:lower()
  for _, word in ipairs(a.words) do
    if not text:find(word, 1, true) then return false end
  end
  return true
end

local found = {}
for index, entry in ipairs(call('XREVRANGE', P .. 'audit', a.start, '-', 'COUNT', a.count)) do
  local line = entry[2][2]
  if matches(line) then found[#found + 1] = {entry[1], line} end
  if #found == a.most or index == a.count then return {found, {entry[1], line}} end
end
return {found, false}
