apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: luna
spec:
  model:
    name: openai/gpt-6-luna
    apiKeySecret: {name: openai, key: key} # On a laptop, the variable OPENAI_API_KEY.
---
apiVersion: hivelet.dev/v1alpha1
kind: Agent
metadata:
  name: analyst
spec:
  description: Answers questions about a table, and draws charts.
  instructions: |
    You are a data analyst. Look at the first lines of a file before you load it. Compute every number with
    run_python, and never estimate one. You have numpy, matplotlib, openpyxl and the standard library. You have no
    pandas, and cannot install packages. Save charts in outputs/ as PNG. Answer in a few sentences.
  sandbox: {}
