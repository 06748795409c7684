-- Lets a model rest. What its provider asked for is never cut short.
-- Arguments: id, ms, asked.
local key = P .. 'resting:' .. a.id
if call('GET', key) == 'asked' and (not a.asked or call('PTTL', key) > a.ms) then return end
call('SET', key, a.asked and 'asked' or 'down', 'PX', a.ms)
