-- Adds to what is known of a model. All of it lapses once the model is not called, so one that lost its place gets another try.
local function learn(model, sums)
  for name, amount in pairs(sums) do call('HINCRBY', P .. 'learnt:' .. model, name, digits(amount)) end
  call('EXPIRE', P .. 'learnt:' .. model, LEARNING_SECONDS)
end

-- Counts the outcome of the model call at a journal key, once for each dimension.
local function observe(id, key, dimension, right)
  local model = call('HGET', P .. 'replies:' .. id, key)
  if model and call('HSETNX', P .. 'replies:' .. id, key .. ' ' .. dimension, 1) == 1 then
    learn(model, {[dimension] = 1, [dimension .. ' right'] = right and 1 or 0})
  end
end

-- Notes why a task's first choice of model did not answer.
local function detour(id, why)
  local before = get(id, 'detours') or ''
  if #before < 1000 and not before:find(why, 1, true) then call('HSET', task(id), 'detours', before .. ' ' .. why) end
end
