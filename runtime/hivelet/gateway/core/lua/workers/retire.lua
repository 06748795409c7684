-- Picks up to `most` of the given pods that run no task, and keeps them from claiming one for `ms`.
-- Arguments: pods, most, ms.
-- Requires: core/lua/lib/task_fields.lua
local busy, retired = {}, {}
for _, id in ipairs(call('ZRANGE', P .. 'leases', 0, -1)) do busy[get(id, 'pod') or ''] = true end
for _, pod in ipairs(a.pods) do
  if #retired < a.most and not busy[pod] then
    call('SET', P .. 'retired:' .. pod, 1, 'PX', a.ms)
    retired[#retired + 1] = pod
  end
end
return retired
