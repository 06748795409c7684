-- Notes values of Secrets, and drops those that no stored run or conversation is likely to hold any more.
-- Arguments: values.
local key, ms = P .. 'hidden', SESSION_SECONDS * 1000
for _, value in ipairs(a.values) do call('ZADD', key, now, value) end
call('ZREMRANGEBYSCORE', key, '-inf', digits(now - ms))
while call('ZCARD', key) > HIDDEN_SECRETS do call('ZPOPMIN', key) end
call('PEXPIRE', key, digits(ms))
