-- Keeps vectors in a vector set or, on a server without those such as Valkey, in a hash. A hash's value is the
-- attributes, a line break, and the vector. A key keeps its type, so a state can move from Valkey to Redis.

local function is_vector_hash(key) return call('TYPE', key).ok == 'hash' end

local function has_vector_sets(key) return (pcall(redis.acl_check_cmd, 'VCARD', key)) end

local function vector_in(value) return value and value:sub(value:find('\n', 1, true) + 1) end

-- Returns how many numbers each vector has, or nil if there is no vector.
local function vector_size(key)
  if is_vector_hash(key) then return #vector_in(call('HRANDFIELD', key, 1, 'WITHVALUES')[2]) / 4 end
  return call('EXISTS', key) == 1 and call('VDIM', key) or nil
end

local function get_vector(key, chunk)
  if is_vector_hash(key) then return vector_in(call('HGET', key, chunk)) end
  local raw = call('VEMB', key, chunk, 'RAW')
  return raw and raw[2]
end

local function put_vector(key, chunk, vector, attributes)
  if is_vector_hash(key) or not has_vector_sets(key) then
    call('HSET', key, chunk, attributes .. '\n' .. vector)
  else
    call('VADD', key, 'FP32', vector, chunk, 'NOQUANT', 'SETATTR', attributes)
  end
end

local function remove_vector(key, chunk)
  if call('EXISTS', key) == 1 then call(is_vector_hash(key) and 'HDEL' or 'VREM', key, chunk) end
end

-- Gateways search a hash in their own memory, and read it again when the collection's `revision` has changed.
local function revise_vectors(collection)
  if not is_vector_hash(P .. 'vectors:' .. collection) then return end
  local shelf = P .. 'shelf:' .. collection
  call('HSET', shelf, 'revision', redis.sha1hex(digits(now_us) .. (call('HGET', shelf, 'revision') or '')))
end
