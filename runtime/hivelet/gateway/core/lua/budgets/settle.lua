-- Arguments: id, and tokens and usd where they are known.
-- Requires: core/lua/lib/budgets.lua
settle(a.id, a.tokens, a.usd)
