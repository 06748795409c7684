-- Replaces a reservation with the amount that was used.
-- Arguments: id, and tokens and usd if they are known.
-- Requires: core/lua/lib/budgets.lua
settle(a.id, a.tokens, a.usd)
