-- Delete a key if it still holds a value, so that a lease is given up by its holder alone.
-- KEYS:   the key
-- ARGV:   the value
-- Result: none
if redis.call('GET', KEYS[1]) == ARGV[1] then
  redis.call('DEL', KEYS[1])
end
