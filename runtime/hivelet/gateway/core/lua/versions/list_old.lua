-- Lists the versions that have unfinished tasks and are not current. Each row has POOL@CODE, the number of tasks and,
-- with `whole`, the version's JSON.
-- Arguments: whole.
local found, counts = {}, call('HGETALL', P .. 'versions:tasks')
for index = 1, #counts, 2 do
  local version = counts[index]
  local agent, code = version:match('^(.*)@(.*)$')
  if call('HGET', P .. 'versions:current', agent) ~= code and call('HEXISTS', P .. 'versions', version) == 1 then
    found[#found + 1] = {version, counts[index + 1], a.whole and call('HGET', P .. 'versions', version) or false}
  end
end
return found
