-- Store each value unless its key holds the same revision or a higher one.
-- KEYS:   the keys
-- ARGV:   one "<revision>:<payload>" for each key, then the time to live in milliseconds
-- Result: none
local call, match, number = redis.call, string.match, tonumber -- Globals are slow to look up.
local keys, values, ttl_ms = KEYS, ARGV, ARGV[#KEYS + 1]
local stored = call('MGET', unpack(keys))

for i = 1, #keys do
  if not stored[i] or number(match(stored[i], '^%d+')) < number(match(values[i], '^%d+')) then
    call('PSETEX', keys[i], ttl_ms, values[i])
  end
end
