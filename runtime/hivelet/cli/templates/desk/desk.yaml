apiVersion: hivelet.dev/v1alpha1
kind: Swarm
metadata:
  name: desk
spec:
  description: The billing desk.
  agentSelector: {} # This selects every other Agent and Swarm in the namespace.
  suggestions: [Show A-1, Refund A-2, Refund A-9]
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: billing
spec:
  description: Shows and refunds invoices.
  skills:
    - id: invoices
      description: Shows and refunds invoices.
      examples: [Show A-1, Refund A-2, I want my money back for invoice A-1]
  code:
    module: billing.agent:agent
---
apiVersion: hivelet.dev/v1alpha1
kind: GuardianPolicy
metadata:
  name: house-rules
spec:
  rules:
    - name: large-refunds
      actions: [tool]
      when: tool == "refund" && args.amount > 100
      effect: ask
      approval: {allowRequester: true} # In production, name the approvers: {groups: [finance]}
      message: A refund over 100 needs approval.
