-- Notes why some seats get no worker, or that they do.
-- Arguments: seats (each a seat and its failure, which may be empty), ms.
for _, entry in ipairs(a.seats) do
  if entry[2] == '' then
    call('HDEL', P .. 'blocked', entry[1])
  else
    call('HSET', P .. 'blocked', entry[1], entry[2])
    call('HPEXPIRE', P .. 'blocked', a.ms, 'FIELDS', 1, entry[1])
  end
end
