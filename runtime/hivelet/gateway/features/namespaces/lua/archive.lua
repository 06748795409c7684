-- Sets a tenant's state aside. From now on guard.lua refuses every script, which closes its workers' links.
-- Arguments: seats.
-- Requires: core/lua/lib/task_fields.lua
if not call('SET', P .. 'archived', digits(now), 'NX') then return end
audit()
for _, pool in ipairs(a.pools) do signal('queue:' .. pool) end
-- Callers that wait on other runs find out when they next look, within seconds.
for _, run in ipairs(call('SRANDMEMBER', P .. 'runs', 1000)) do
  signal('halt:' .. run)
  signal('log:' .. run)
end
signal('catalog')
