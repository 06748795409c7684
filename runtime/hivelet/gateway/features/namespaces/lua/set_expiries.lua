-- Gives a batch of restored keys their expiries. Returns how many are left.
local EXPIRIES = P .. 'restoring:expiries'
local batch = call('HRANDFIELD', EXPIRIES, 1000, 'WITHVALUES')
for index = 1, #batch, 2 do
  call('PEXPIREAT', batch[index], batch[index + 1])
  call('HDEL', EXPIRIES, batch[index])
end
return call('HLEN', EXPIRIES)
