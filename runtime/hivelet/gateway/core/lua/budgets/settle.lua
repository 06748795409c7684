-- Replaces a reservation with the amount that was used.
-- Arguments: settled, which has id, and tokens and usd if they are known, and optionally ending; and optionally draft
-- and draft_text, as for `end_draft`.
-- Requires: core/lua/lib/budgets.lua
-- Requires: core/lua/lib/drafts.lua
settle(a.settled.id, a.settled.tokens, a.settled.usd, a.settled.ending)
end_draft()
