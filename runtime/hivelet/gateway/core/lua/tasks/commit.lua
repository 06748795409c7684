-- Journals a step that the worker ran, with the files that it changed.
-- Arguments: those of `record`; changed, which maps each path to its file; seconds; and failed, if the step raised.
-- Requires: core/lua/lib/record.lua
return record(function()
  for path, file in pairs(a.changed or {}) do
    if a.failed then
      call('HSETNX', P .. 'undo:' .. a.task, path, call('HGET', P .. 'workspace:' .. a.task, path) or '')
    else
      call('HDEL', P .. 'undo:' .. a.task, path)
    end
    call('HSET', P .. 'workspace:' .. a.task, path, file)
  end
end)
