-- One command, as a script so that guard.lua sees it.
-- Arguments: command, names (of its keys), and the rest in ARGV[2..].
local words = {}
for index, name in ipairs(a.names) do words[index] = P .. name end
for index = 2, #ARGV do words[#words + 1] = ARGV[index] end
return call(a.command, unpack(words))
