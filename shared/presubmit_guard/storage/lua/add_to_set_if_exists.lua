-- Add members to a Set, without creating it.
-- KEYS:   the Set
-- ARGV:   the time to live in milliseconds, then the members
-- Result: 1 if the Set exists, else 0
if redis.call('PEXPIRE', KEYS[1], ARGV[1]) == 0 then
  return 0
end
for i = 2, #ARGV do
  redis.call('SADD', KEYS[1], ARGV[i])
end
return 1
