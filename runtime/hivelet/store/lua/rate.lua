-- Takes one run out of the namespace's allowance, which refills evenly. Returns the milliseconds to wait, or 0.
-- Arguments: run, per_minute.
if call('EXISTS', task(a.run)) == 1 then return 0 end
local whole_at = math.max(tonumber(call('GET', P .. 'rate') or 0), now_us) + math.floor(60000000 / a.per_minute)
local wait = whole_at - now_us - 60000000
if wait > 0 then return math.ceil(wait / 1000) end
call('SET', P .. 'rate', whole_at, 'PX', 60000)
return 0
