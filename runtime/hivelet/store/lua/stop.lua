-- Ends one task, or every unfinished task of a seat, from outside.
-- Arguments: task or seat, state, outcome.
for _, id in ipairs(a.task and {a.task} or call('SMEMBERS', P .. 'open:' .. a.seat)) do
  if not ENDED[get(id, 'state')] then audit() end
  revoke(id)
  finish(id, a.state, a.outcome)
end
