-- Sets the expiry times of one batch of restored keys. Returns how many keys are left.
local EXPIRIES = P .. 'restoring:expiries'
local batch = call('HRANDFIELD', EXPIRIES, 1000, 'WITHVALUES')
for index = 1, #batch, 2 do
  call('PEXPIREAT', batch[index], batch[index + 1])
  call('HDEL', EXPIRIES, batch[index])
end
return call('HLEN', EXPIRIES)
