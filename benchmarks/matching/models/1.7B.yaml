apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: smollm2-1-7b
  annotations:
    hivelet.dev/measurement: '{"suite_version": 2, "host": "127.0.0.1:8093", "temperature": 0.0, "max_tokens": 256, "seed":
      0, "parallel": 5, "complete": true, "intervals": {"code_generation": [0.4698, 0.6873], "tool_usage": [0.0, 0.1731],
      "reasoning": [0.3761, 0.6147], "planning": [0.0302, 0.229], "structured_output": [0.4341, 0.671], "context_span": [0.3478,
      0.5777], "instruction_following": [0.3878, 0.6177]}, "probe_results": [{"probe_id": "instruction_following/easy", "dimension":
      "instruction_following", "difficulty": "easy", "successes": 10, "n": 10, "seconds": 140.996, "cut": 0, "ratio": 1.0,
      "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "instruction_following/medium", "dimension": "instruction_following",
      "difficulty": "medium", "successes": 14, "n": 15, "seconds": 293.369, "cut": 0, "ratio": 0.9333, "ci_low": 0.7018, "ci_high":
      0.9881}, {"probe_id": "instruction_following/hard", "dimension": "instruction_following", "difficulty": "hard", "successes":
      0, "n": 10, "seconds": 368.784, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "structured_output/easy",
      "dimension": "structured_output", "difficulty": "easy", "successes": 10, "n": 10, "seconds": 263.476, "cut": 0, "ratio":
      1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "structured_output/medium", "dimension": "structured_output", "difficulty":
      "medium", "successes": 14, "n": 20, "seconds": 434.594, "cut": 0, "ratio": 0.7, "ci_low": 0.481, "ci_high": 0.8545},
      {"probe_id": "structured_output/hard", "dimension": "structured_output", "difficulty": "hard", "successes": 6, "n":
      20, "seconds": 884.781, "cut": 0, "ratio": 0.3, "ci_low": 0.1455, "ci_high": 0.519}, {"probe_id": "tool_usage/easy",
      "dimension": "tool_usage", "difficulty": "easy", "successes": 0, "n": 10, "seconds": 406.237, "cut": 0, "ratio": 0.0,
      "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "tool_usage/medium", "dimension": "tool_usage", "difficulty": "medium",
      "successes": 0, "n": 10, "seconds": 319.078, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id":
      "tool_usage/hard", "dimension": "tool_usage", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 1242.506, "cut":
      1, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "reasoning/easy", "dimension": "reasoning", "difficulty":
      "easy", "successes": 17, "n": 20, "seconds": 476.02, "cut": 0, "ratio": 0.85, "ci_low": 0.6396, "ci_high": 0.9476},
      {"probe_id": "reasoning/medium", "dimension": "reasoning", "difficulty": "medium", "successes": 10, "n": 10, "seconds":
      1396.445, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "reasoning/hard", "dimension": "reasoning",
      "difficulty": "hard", "successes": 0, "n": 10, "seconds": 2281.405, "cut": 7, "ratio": 0.0, "ci_low": 0.0, "ci_high":
      0.2775}, {"probe_id": "planning/easy", "dimension": "planning", "difficulty": "easy", "successes": 7, "n": 20, "seconds":
      445.646, "cut": 0, "ratio": 0.35, "ci_low": 0.1812, "ci_high": 0.5671}, {"probe_id": "planning/medium", "dimension":
      "planning", "difficulty": "medium", "successes": 0, "n": 10, "seconds": 1465.543, "cut": 5, "ratio": 0.0, "ci_low":
      0.0, "ci_high": 0.2775}, {"probe_id": "planning/hard", "dimension": "planning", "difficulty": "hard", "successes": 0,
      "n": 10, "seconds": 1828.637, "cut": 3, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "context_span/easy",
      "dimension": "context_span", "difficulty": "easy", "successes": 10, "n": 10, "seconds": 60.457, "cut": 0, "ratio": 1.0,
      "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "context_span/medium", "dimension": "context_span", "difficulty": "medium",
      "successes": 16, "n": 20, "seconds": 480.252, "cut": 0, "ratio": 0.8, "ci_low": 0.584, "ci_high": 0.9193}, {"probe_id":
      "context_span/hard", "dimension": "context_span", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 557.787,
      "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "code_generation/easy", "dimension": "code_generation",
      "difficulty": "easy", "successes": 10, "n": 10, "seconds": 271.457, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high":
      1.0}, {"probe_id": "code_generation/medium", "dimension": "code_generation", "difficulty": "medium", "successes": 14,
      "n": 15, "seconds": 167.465, "cut": 0, "ratio": 0.9333, "ci_low": 0.7018, "ci_high": 0.9881}, {"probe_id": "code_generation/hard",
      "dimension": "code_generation", "difficulty": "hard", "successes": 4, "n": 20, "seconds": 465.663, "cut": 0, "ratio":
      0.2, "ci_low": 0.0807, "ci_high": 0.416}]}'
spec:
  model:
    name: openai/smollm2-1.7B
    baseUrl: http://127.0.0.1:8093/v1
    parameters:
      temperature: 0.0
      max_tokens: 256
  capabilities:
    codeGeneration: 0.5778
    toolUsage: 0.0
    reasoning: 0.475
    planning: 0.0583
    structuredOutput: 0.55
    contextSpan: 0.4333
    instructionFollowing: 0.4778
  cost:
    inputPerMillion: 1.7
    outputPerMillion: 1.7
