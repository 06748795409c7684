-- Lets a batch of a deleted namespace's shelves expire. Returns whether there are more.
-- Arguments: seconds.
for _, shelf in ipairs(call('SPOP', P .. 'shelves', 200)) do
  call('UNLINK', P .. 'shelves:' .. (call('HGET', P .. 'shelf:' .. shelf, 'user') or ''))
  for _, part in ipairs(SHELF_PARTS) do call('EXPIRE', P .. part .. shelf, a.seconds) end
end
call('UNLINK', P .. 'forgetting', P .. 'indexing', P .. 'embedder')
return call('EXISTS', P .. 'shelves')
