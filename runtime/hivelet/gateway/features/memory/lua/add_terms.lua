-- Adds more chunks of a long memory to the index of terms. Adding them all in one script would block Redis.
-- Arguments: collection, chunks (their ids).
-- Requires: features/memory/lua/lib/collections.lua
for _, chunk in ipairs(a.chunks) do add_terms(a.collection, chunk) end
