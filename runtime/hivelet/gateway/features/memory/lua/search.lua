-- Finds the chunks of a collection that may match a query. The query's vector is ARGV[2].
-- Returns the candidates, and whether the query's vector has the wrong size. Each candidate has its JSON, its share of
-- the weight of the query's terms, and either its similarity or its vector.
-- Arguments: collection, embedder, count, effort, rare, by_terms, terms (each with its weight), and optionally filter.
-- `count` chunks are found by their vectors, with the search effort `effort` (Redis's EF), and up to `by_terms` more by
-- their terms. A term that is in more than `rare` chunks finds none. The key `shelf:ID` describes the collection.
-- The server cannot search vectors in a hash. Then this returns only their revision, until the gateway has searched
-- them itself and passes the chunks that it found as `nearest`.
-- Requires: features/memory/lua/lib/vectors.lua
local collection, vectors, vector = a.collection, P .. 'vectors:' .. a.collection, ARGV[2]
local size = call('HLEN', P .. 'chunks:' .. collection)
local comparable = vector and call('HGET', P .. 'shelf:' .. collection, 'embedder') == a.embedder
  and call('EXISTS', vectors) == 1
local wrong_size = comparable and vector_size(vectors) ~= #vector / 4
comparable = comparable and not wrong_size
local in_hash = comparable and is_vector_hash(vectors)
if in_hash and not a.nearest then return call('HGET', P .. 'shelf:' .. collection, 'revision') or '' end

local weights, chunks, total = {}, {}, 0
for _, term in ipairs(a.terms) do
  local from, to = '[' .. term[1] .. ' ', '(' .. term[1] .. '!'
  local count = call('ZLEXCOUNT', P .. 'terms:' .. collection, from, to)
  local weight = term[2] * math.log(1 + (size - math.max(count, 1) + 0.5) / (math.max(count, 1) + 0.5))
  total = total + weight
  if count <= a.rare or not comparable then
    for _, entry in ipairs(call('ZRANGE', P .. 'terms:' .. collection, from, to, 'BYLEX', 'LIMIT', 0, a.rare)) do
      local chunk = entry:sub(#term[1] + 2)
      if not weights[chunk] then chunks[#chunks + 1] = chunk end
      weights[chunk] = (weights[chunk] or 0) + weight
    end
  end
end
table.sort(chunks, function(one, other) return weights[one] > weights[other] end)

local found, taken = {}, {}
local function take(chunk, similarity, raw)
  taken[chunk] = true
  local share = weights[chunk] and weights[chunk] / total or 0
  found[#found + 1] = {call('HGET', P .. 'chunks:' .. collection, chunk), tostring(share), similarity, raw}
end
if in_hash then
  for _, chunk in ipairs(a.nearest) do
    local raw = get_vector(vectors, chunk)
    if raw then take(chunk, false, raw) end
  end
elseif comparable then
  -- TRUTH makes the search exact. Without it, Redis misses most matches of a filter that few chunks pass.
  local how = a.filter and {'TRUTH', 'FILTER', a.filter} or {'EF', a.effort}
  local near = call('VSIM', vectors, 'FP32', vector, 'WITHSCORES', 'COUNT', a.count, unpack(how))
  for index = 1, #near, 2 do take(near[index], near[index + 1], false) end
end
for index = 1, math.min(#chunks, a.by_terms) do
  local chunk = chunks[index]
  if not taken[chunk] then take(chunk, false, comparable and get_vector(vectors, chunk) or false) end
end
return {found, wrong_size and 1 or 0}
