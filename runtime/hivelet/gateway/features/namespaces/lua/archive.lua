-- Marks a tenant's state as archived. After this, guard.lua refuses every script, which closes the workers' links.
-- Arguments: pools.
-- Requires: core/lua/lib/task_fields.lua
if not call('SET', P .. 'archived', digits(now), 'NX') then return end
audit()
for _, pool in ipairs(a.pools) do signal('queue:' .. pool) end
-- Only up to 1,000 runs are signalled. Callers that wait on other runs find out at their next poll, within seconds.
for _, run in ipairs(call('SRANDMEMBER', P .. 'runs', 1000)) do
  signal('halt:' .. run)
  signal('log:' .. run)
end
signal('catalog')
