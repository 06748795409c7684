-- Finds what a tenant has due, and notes when the gateways must look again. Returns the names of what is due, that
-- time (or nothing), the number of queued tasks, and the number of open questions.
local SETS = {'deadlines', 'leases', 'calls', 'timers', 'expiring', 'search:stale', 'reservations', 'questions',
  'notices', 'pushes', 'bucketed', 'indexing', 'forgetting'}
local BACKLOG_MS = 5000
local due, next_ms = {}, math.huge
for _, name in ipairs(SETS) do
  local first = tonumber(call('ZRANGE', P .. name, 0, 0, 'WITHSCORES')[2]) or math.huge
  if first <= now then due[#due + 1] = name end
  next_ms = math.min(next_ms, math.max(math.ceil(first), 0))
end

local function newest(stream)
  local found = redis.pcall('XREVRANGE', P .. stream, '+', '-', 'COUNT', 1)[1]
  return found and found[1]
end
local record = newest('audit')
if record and record ~= newest('seals') then due[#due + 1] = 'audit' end

-- An idle worker sleeps until a signal comes, so it is reminded for as long as any task is queued.
local queued, known = tonumber(call('HGET', P .. 'load', '') or 0), tonumber(call('GET', P .. 'due')) or math.huge
if queued > 0 then
  if known <= now then signal('queued') end
  next_ms = math.min(next_ms, known > now and known or math.huge, now + BACKLOG_MS)
end
if next_ms < known then
  due_at(next_ms)
elseif next_ms > known then
  if next_ms == math.huge then call('DEL', P .. 'due') else call('SET', P .. 'due', digits(next_ms)) end
end
return {due, next_ms ~= math.huge and next_ms, queued, call('ZCARD', P .. 'questions')}
