-- Reads whether a zombie's one attempt is over, or it was retired before it had one.
-- Arguments: pool, zombie; and sandbox, if it serves one, in which case only its retirement ends it.
-- Requires: core/lua/lib/sandboxes.lua
if a.sandbox then return is_retired_sandbox(a.pool, a.zombie) and 1 or 0 end
local id, was_bound = bound_to(a.pool, a.zombie)
return was_bound and not id and 1 or 0
