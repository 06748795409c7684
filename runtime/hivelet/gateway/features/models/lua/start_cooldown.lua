-- Starts a model's cooldown. A cooldown that the provider asked for is never shortened.
-- Arguments: id, ms, asked.
local key = P .. 'resting:' .. a.id
if call('GET', key) == 'asked' and (not a.asked or call('PTTL', key) > a.ms) then return end
call('SET', key, a.asked and 'asked' or 'down', 'PX', a.ms)
