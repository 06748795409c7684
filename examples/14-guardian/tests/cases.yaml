- {name: a lookup, action: tool, agent: support, tool: crm/find_invoice, args: {id: A-1}, expect: allow}
- {name: at the limit, action: tool, agent: support, tool: crm/refund, args: {amount: 100}, expect: allow}
- {name: over it, action: tool, agent: support, tool: crm/refund, args: {amount: 100.5}, expect: ask, rule: large-refunds}
# A rule that cannot be evaluated denies.
- {name: text for a number, action: tool, agent: support, tool: crm/refund, args: {amount: "150"}, expect: deny}
- {name: no amount, action: tool, agent: support, tool: crm/refund, expect: deny}
