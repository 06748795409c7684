apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: smollm2-360m
  annotations:
    hivelet.dev/measurement: '{"suite_version": 2, "host": "127.0.0.1:8092", "temperature": 0.0, "max_tokens": 256, "seed":
      0, "parallel": 5, "complete": true, "intervals": {"code_generation": [0.252, 0.4874], "tool_usage": [0.0, 0.1731], "reasoning":
      [0.0604, 0.2597], "planning": [0.002, 0.1823], "structured_output": [0.21, 0.4397], "context_span": [0.2155, 0.4474],
      "instruction_following": [0.1031, 0.3267]}, "probe_results": [{"probe_id": "instruction_following/easy", "dimension":
      "instruction_following", "difficulty": "easy", "successes": 4, "n": 20, "seconds": 85.985, "cut": 2, "ratio": 0.2, "ci_low":
      0.0807, "ci_high": 0.416}, {"probe_id": "instruction_following/medium", "dimension": "instruction_following", "difficulty":
      "medium", "successes": 8, "n": 20, "seconds": 186.867, "cut": 5, "ratio": 0.4, "ci_low": 0.2188, "ci_high": 0.6134},
      {"probe_id": "instruction_following/hard", "dimension": "instruction_following", "difficulty": "hard", "successes":
      0, "n": 10, "seconds": 124.157, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "structured_output/easy",
      "dimension": "structured_output", "difficulty": "easy", "successes": 16, "n": 20, "seconds": 68.186, "cut": 0, "ratio":
      0.8, "ci_low": 0.584, "ci_high": 0.9193}, {"probe_id": "structured_output/medium", "dimension": "structured_output",
      "difficulty": "medium", "successes": 9, "n": 20, "seconds": 76.525, "cut": 0, "ratio": 0.45, "ci_low": 0.2582, "ci_high":
      0.6579}, {"probe_id": "structured_output/hard", "dimension": "structured_output", "difficulty": "hard", "successes":
      0, "n": 10, "seconds": 44.13, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "tool_usage/easy",
      "dimension": "tool_usage", "difficulty": "easy", "successes": 0, "n": 10, "seconds": 87.486, "cut": 0, "ratio": 0.0,
      "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "tool_usage/medium", "dimension": "tool_usage", "difficulty": "medium",
      "successes": 0, "n": 10, "seconds": 98.249, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id":
      "tool_usage/hard", "dimension": "tool_usage", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 110.958, "cut":
      0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "reasoning/easy", "dimension": "reasoning", "difficulty":
      "easy", "successes": 9, "n": 20, "seconds": 153.255, "cut": 0, "ratio": 0.45, "ci_low": 0.2582, "ci_high": 0.6579},
      {"probe_id": "reasoning/medium", "dimension": "reasoning", "difficulty": "medium", "successes": 1, "n": 15, "seconds":
      385.073, "cut": 0, "ratio": 0.0667, "ci_low": 0.0119, "ci_high": 0.2982}, {"probe_id": "reasoning/hard", "dimension":
      "reasoning", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 455.201, "cut": 7, "ratio": 0.0, "ci_low": 0.0,
      "ci_high": 0.2775}, {"probe_id": "planning/easy", "dimension": "planning", "difficulty": "easy", "successes": 1, "n":
      15, "seconds": 72.841, "cut": 1, "ratio": 0.0667, "ci_low": 0.0119, "ci_high": 0.2982}, {"probe_id": "planning/medium",
      "dimension": "planning", "difficulty": "medium", "successes": 0, "n": 10, "seconds": 88.645, "cut": 1, "ratio": 0.0,
      "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "planning/hard", "dimension": "planning", "difficulty": "hard", "successes":
      0, "n": 10, "seconds": 564.253, "cut": 8, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "context_span/easy",
      "dimension": "context_span", "difficulty": "easy", "successes": 15, "n": 20, "seconds": 28.458, "cut": 0, "ratio": 0.75,
      "ci_low": 0.5313, "ci_high": 0.8881}, {"probe_id": "context_span/medium", "dimension": "context_span", "difficulty":
      "medium", "successes": 10, "n": 20, "seconds": 85.887, "cut": 0, "ratio": 0.5, "ci_low": 0.2993, "ci_high": 0.7007},
      {"probe_id": "context_span/hard", "dimension": "context_span", "difficulty": "hard", "successes": 0, "n": 10, "seconds":
      139.808, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "code_generation/easy", "dimension":
      "code_generation", "difficulty": "easy", "successes": 10, "n": 10, "seconds": 24.621, "cut": 0, "ratio": 1.0, "ci_low":
      0.7225, "ci_high": 1.0}, {"probe_id": "code_generation/medium", "dimension": "code_generation", "difficulty": "medium",
      "successes": 10, "n": 20, "seconds": 113.945, "cut": 0, "ratio": 0.5, "ci_low": 0.2993, "ci_high": 0.7007}, {"probe_id":
      "code_generation/hard", "dimension": "code_generation", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 271.438,
      "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}]}'
spec:
  model:
    name: openai/smollm2-360M
    baseUrl: http://127.0.0.1:8092/v1
    parameters:
      temperature: 0.0
      max_tokens: 256
  capabilities:
    codeGeneration: 0.3333
    toolUsage: 0.0
    reasoning: 0.0972
    planning: 0.0111
    structuredOutput: 0.2833
    contextSpan: 0.2917
    instructionFollowing: 0.1667
  cost:
    inputPerMillion: 0.36
    outputPerMillion: 0.36
