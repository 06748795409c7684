-- Journals that an agent has summarised the first `turns` turns of a thread, and keeps the summary for later tasks.
-- Arguments: those of `record`; agent, turns and summary; and thread, unless the task has no conversation.
-- Requires: core/lua/lib/record.lua
return record(function()
  if not a.thread then return end
  for _, run in ipairs(call('LRANGE', P .. 'line:' .. a.thread, 0, -1)) do
    -- The summary would go stale once that turn ends.
    if tonumber(get(run, 'place') or a.turns) < a.turns then return end
  end
  keep_field(a.thread, 'summary ' .. a.agent, a.summary)
end)
