-- Records the statistics of model calls.
-- Requires: core/lua/lib/task_fields.lua

-- Adds to a model's 'calls' or 'outcomes'. Each hash expires when nothing is added for a while. That gives another
-- chance to a model that is no longer chosen, or that has no outcomes because it gets reinforcement.
local function add_stats(what, model, sums)
  local key = P .. 'learnt:' .. model .. ' ' .. what
  for name, amount in pairs(sums) do call('HINCRBY', key, name, digits(amount)) end
  call('EXPIRE', key, LEARNING_SECONDS)
end

-- Counts the outcome of the model call at a journal key, once for each dimension.
local function observe(id, key, dimension, right)
  local model = call('HGET', P .. 'replies:' .. id, key)
  if model and call('HSETNX', P .. 'replies:' .. id, key .. ' ' .. dimension, 1) == 1 then
    add_stats('outcomes', model, {[dimension] = 1, [dimension .. ' right'] = right and 1 or 0})
  end
end

-- Records why a task's first choice of model did not answer. The task's field `detours` holds these reasons.
local function add_fallback_reason(id, why)
  local before = get(id, 'detours') or ''
  if #before < 1000 and not before:find(why, 1, true) then call('HSET', task(id), 'detours', before .. ' ' .. why) end
end
