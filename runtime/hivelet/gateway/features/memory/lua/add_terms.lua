-- Makes more chunks of a long memory known by their terms. One script for all would hold up Redis.
-- Arguments: shelf, chunks (their ids).
-- Requires: features/memory/lua/lib/collections.lua
for _, chunk in ipairs(a.chunks) do add_terms(a.collection, chunk) end
