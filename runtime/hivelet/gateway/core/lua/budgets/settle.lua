-- Replaces a reservation with the amount that was used.
-- Arguments: id, and tokens and usd if they are known; and optionally ending.
-- Requires: core/lua/lib/budgets.lua
settle(a.id, a.tokens, a.usd, a.ending)
