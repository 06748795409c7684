-- Runs one command. It is a script so that guard.lua sees the write.
-- Arguments: command, names (of its keys), and the command's other arguments in ARGV[2..].
local args = {}
for index, name in ipairs(a.names) do args[index] = P .. name end
for index = 2, #ARGV do args[#args + 1] = ARGV[index] end
return call(a.command, unpack(args))
