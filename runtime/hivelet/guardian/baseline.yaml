# This is the built-in policy. It applies to every namespace, and no other policy can loosen it.
rules:
  - name: literal-keys
    actions: [admit]
    when: >-
      object.kind == "Agent" && object.spec.env.exists(v, has(v.value) && v.value != "" &&
      v.name.matches("^((OPENAI|ANTHROPIC|AZURE|GEMINI|GOOGLE|MISTRAL|GROQ|COHERE|OPENROUTER)_API_KEY|AWS_SECRET_ACCESS_KEY)$"))
    effect: deny
    risk: 0.9
    message: A provider's key does not belong in a manifest. Put it in a Secret, and name that in a CapabilityProfile.
  - name: private-keys
    actions: [model, tool]
    when: >-
      (action == "model" || tool.contains("/")) &&
      text.matches(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(\s|\\[nr])+[A-Za-z0-9+/]{40}")
    effect: deny
    risk: 0.9
    message: A private key may not be sent to a model or a remote tool.
  - name: tainted-effects
    actions: [tool]
    when: run.tainted && !object.readOnly
    effect: audit
    risk: 0.6
  - name: tainted-plans
    actions: [plan]
    when: run.tainted
    effect: audit
    risk: 0.6
