-- Reads whether a zombie's one attempt is over, or it was retired before it had one.
-- Arguments: seat, zombie.
local id, was_bound = bound_to(a.seat, a.zombie)
return was_bound and not id and 1 or 0
