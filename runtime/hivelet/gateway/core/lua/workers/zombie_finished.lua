-- Reads whether a zombie's one attempt is over, or it was retired before it had one.
-- Arguments: pool, zombie.
-- Requires: core/lua/lib/tasks.lua
local id, was_bound = bound_to(a.pool, a.zombie)
return was_bound and not id and 1 or 0
