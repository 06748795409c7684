-- Reads a batch of audit records, the newest first. Returns those that have a needle of each group, with the id and the
-- line of the last record that it has read, unless that is the oldest.
-- Arguments: start, as for XREVRANGE; count; most, the number of records to return; and needles, in lower case.
local found, entries = {}, call('XREVRANGE', P .. 'audit', a.start, '-', 'COUNT', a.count)
for index, entry in ipairs(entries) do
  local line = entry[2][2]
  local text, matches = #a.needles > 0 and line:lower(), true
  for _, group in ipairs(a.needles) do
    matches = false
    for _, needle in ipairs(group) do matches = matches or text:find(needle, 1, true) end
    if not matches then break end
  end
  if matches then found[#found + 1] = {entry[1], line} end
  if #found == a.most or index == a.count then return {found, {entry[1], line}} end
end
return {found, false}
