apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: smollm2-135m
  annotations:
    hivelet.dev/measurement: '{"suite_version": 2, "host": "127.0.0.1:8091", "temperature": 0.0, "max_tokens": 256, "seed":
      0, "parallel": 5, "complete": true, "intervals": {"code_generation": [0.0365, 0.2372], "tool_usage": [0.0, 0.1731],
      "reasoning": [0.0365, 0.2372], "planning": [0.0, 0.1731], "structured_output": [0.1496, 0.3668], "context_span": [0.0536,
      0.2516], "instruction_following": [0.0604, 0.2799]}, "probe_results": [{"probe_id": "instruction_following/easy", "dimension":
      "instruction_following", "difficulty": "easy", "successes": 0, "n": 10, "seconds": 60.021, "cut": 0, "ratio": 0.0, "ci_low":
      0.0, "ci_high": 0.2775}, {"probe_id": "instruction_following/medium", "dimension": "instruction_following", "difficulty":
      "medium", "successes": 7, "n": 20, "seconds": 49.231, "cut": 0, "ratio": 0.35, "ci_low": 0.1812, "ci_high": 0.5671},
      {"probe_id": "instruction_following/hard", "dimension": "instruction_following", "difficulty": "hard", "successes":
      0, "n": 10, "seconds": 81.324, "cut": 1, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "structured_output/easy",
      "dimension": "structured_output", "difficulty": "easy", "successes": 15, "n": 20, "seconds": 24.705, "cut": 0, "ratio":
      0.75, "ci_low": 0.5313, "ci_high": 0.8881}, {"probe_id": "structured_output/medium", "dimension": "structured_output",
      "difficulty": "medium", "successes": 5, "n": 20, "seconds": 32.989, "cut": 1, "ratio": 0.25, "ci_low": 0.1119, "ci_high":
      0.4687}, {"probe_id": "structured_output/hard", "dimension": "structured_output", "difficulty": "hard", "successes":
      0, "n": 10, "seconds": 28.59, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "tool_usage/easy",
      "dimension": "tool_usage", "difficulty": "easy", "successes": 0, "n": 10, "seconds": 163.072, "cut": 1, "ratio": 0.0,
      "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "tool_usage/medium", "dimension": "tool_usage", "difficulty": "medium",
      "successes": 0, "n": 10, "seconds": 60.446, "cut": 2, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id":
      "tool_usage/hard", "dimension": "tool_usage", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 89.019, "cut":
      1, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "reasoning/easy", "dimension": "reasoning", "difficulty":
      "easy", "successes": 8, "n": 20, "seconds": 229.693, "cut": 3, "ratio": 0.4, "ci_low": 0.2188, "ci_high": 0.6134}, {"probe_id":
      "reasoning/medium", "dimension": "reasoning", "difficulty": "medium", "successes": 0, "n": 10, "seconds": 203.464, "cut":
      3, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "reasoning/hard", "dimension": "reasoning", "difficulty":
      "hard", "successes": 0, "n": 10, "seconds": 204.231, "cut": 3, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id":
      "planning/easy", "dimension": "planning", "difficulty": "easy", "successes": 0, "n": 10, "seconds": 255.46, "cut": 8,
      "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "planning/medium", "dimension": "planning", "difficulty":
      "medium", "successes": 0, "n": 10, "seconds": 203.763, "cut": 5, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id":
      "planning/hard", "dimension": "planning", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 166.546, "cut":
      3, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "context_span/easy", "dimension": "context_span", "difficulty":
      "easy", "successes": 8, "n": 20, "seconds": 17.813, "cut": 0, "ratio": 0.4, "ci_low": 0.2188, "ci_high": 0.6134}, {"probe_id":
      "context_span/medium", "dimension": "context_span", "difficulty": "medium", "successes": 1, "n": 15, "seconds": 46.3,
      "cut": 0, "ratio": 0.0667, "ci_low": 0.0119, "ci_high": 0.2982}, {"probe_id": "context_span/hard", "dimension": "context_span",
      "difficulty": "hard", "successes": 0, "n": 10, "seconds": 118.509, "cut": 1, "ratio": 0.0, "ci_low": 0.0, "ci_high":
      0.2775}, {"probe_id": "code_generation/easy", "dimension": "code_generation", "difficulty": "easy", "successes": 8,
      "n": 20, "seconds": 83.78, "cut": 0, "ratio": 0.4, "ci_low": 0.2188, "ci_high": 0.6134}, {"probe_id": "code_generation/medium",
      "dimension": "code_generation", "difficulty": "medium", "successes": 0, "n": 10, "seconds": 38.303, "cut": 0, "ratio":
      0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "code_generation/hard", "dimension": "code_generation", "difficulty":
      "hard", "successes": 0, "n": 10, "seconds": 68.153, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}]}'
spec:
  model:
    name: openai/smollm2-135M
    baseUrl: http://127.0.0.1:8091/v1
    parameters:
      temperature: 0.0
      max_tokens: 256
  capabilities:
    codeGeneration: 0.0667
    toolUsage: 0.0
    reasoning: 0.0667
    planning: 0.0
    structuredOutput: 0.2083
    contextSpan: 0.0889
    instructionFollowing: 0.1167
  cost:
    inputPerMillion: 0.135
    outputPerMillion: 0.135
