apiVersion: hivelet.dev/v1alpha1
kind: CapabilityProfile
metadata:
  name: smollm3-3b
  annotations:
    hivelet.dev/measurement: '{"suite_version": 2, "host": "127.0.0.1:8094", "temperature": 0.0, "max_tokens": 256, "seed":
      0, "parallel": 5, "complete": true, "intervals": {"code_generation": [0.8058, 0.9861], "tool_usage": [0.357, 0.5651],
      "reasoning": [0.3966, 0.6388], "planning": [0.1746, 0.3999], "structured_output": [0.6994, 0.9273], "context_span":
      [0.3966, 0.6388], "instruction_following": [0.3404, 0.5598]}, "probe_results": [{"probe_id": "instruction_following/easy",
      "dimension": "instruction_following", "difficulty": "easy", "successes": 14, "n": 20, "seconds": 49.246, "cut": 0, "ratio":
      0.7, "ci_low": 0.481, "ci_high": 0.8545}, {"probe_id": "instruction_following/medium", "dimension": "instruction_following",
      "difficulty": "medium", "successes": 18, "n": 20, "seconds": 93.871, "cut": 0, "ratio": 0.9, "ci_low": 0.699, "ci_high":
      0.9721}, {"probe_id": "instruction_following/hard", "dimension": "instruction_following", "difficulty": "hard", "successes":
      0, "n": 10, "seconds": 83.274, "cut": 0, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "structured_output/easy",
      "dimension": "structured_output", "difficulty": "easy", "successes": 10, "n": 10, "seconds": 359.424, "cut": 0, "ratio":
      1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "structured_output/medium", "dimension": "structured_output", "difficulty":
      "medium", "successes": 10, "n": 10, "seconds": 206.725, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id":
      "structured_output/hard", "dimension": "structured_output", "difficulty": "hard", "successes": 14, "n": 20, "seconds":
      351.001, "cut": 0, "ratio": 0.7, "ci_low": 0.481, "ci_high": 0.8545}, {"probe_id": "tool_usage/easy", "dimension": "tool_usage",
      "difficulty": "easy", "successes": 17, "n": 20, "seconds": 161.233, "cut": 0, "ratio": 0.85, "ci_low": 0.6396, "ci_high":
      0.9476}, {"probe_id": "tool_usage/medium", "dimension": "tool_usage", "difficulty": "medium", "successes": 16, "n":
      20, "seconds": 404.761, "cut": 0, "ratio": 0.8, "ci_low": 0.584, "ci_high": 0.9193}, {"probe_id": "tool_usage/hard",
      "dimension": "tool_usage", "difficulty": "hard", "successes": 1, "n": 15, "seconds": 670.712, "cut": 0, "ratio": 0.0667,
      "ci_low": 0.0119, "ci_high": 0.2982}, {"probe_id": "reasoning/easy", "dimension": "reasoning", "difficulty": "easy",
      "successes": 10, "n": 10, "seconds": 180.136, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id":
      "reasoning/medium", "dimension": "reasoning", "difficulty": "medium", "successes": 10, "n": 10, "seconds": 548.3, "cut":
      0, "ratio": 1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "reasoning/hard", "dimension": "reasoning", "difficulty":
      "hard", "successes": 0, "n": 10, "seconds": 1489.359, "cut": 10, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id":
      "planning/easy", "dimension": "planning", "difficulty": "easy", "successes": 15, "n": 20, "seconds": 344.034, "cut":
      0, "ratio": 0.75, "ci_low": 0.5313, "ci_high": 0.8881}, {"probe_id": "planning/medium", "dimension": "planning", "difficulty":
      "medium", "successes": 7, "n": 20, "seconds": 745.775, "cut": 2, "ratio": 0.35, "ci_low": 0.1812, "ci_high": 0.5671},
      {"probe_id": "planning/hard", "dimension": "planning", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 1264.249,
      "cut": 9, "ratio": 0.0, "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "context_span/easy", "dimension": "context_span",
      "difficulty": "easy", "successes": 10, "n": 10, "seconds": 15.067, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high":
      1.0}, {"probe_id": "context_span/medium", "dimension": "context_span", "difficulty": "medium", "successes": 10, "n":
      10, "seconds": 35.956, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "context_span/hard",
      "dimension": "context_span", "difficulty": "hard", "successes": 0, "n": 10, "seconds": 120.644, "cut": 0, "ratio": 0.0,
      "ci_low": 0.0, "ci_high": 0.2775}, {"probe_id": "code_generation/easy", "dimension": "code_generation", "difficulty":
      "easy", "successes": 10, "n": 10, "seconds": 64.539, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id":
      "code_generation/medium", "dimension": "code_generation", "difficulty": "medium", "successes": 10, "n": 10, "seconds":
      75.747, "cut": 0, "ratio": 1.0, "ci_low": 0.7225, "ci_high": 1.0}, {"probe_id": "code_generation/hard", "dimension":
      "code_generation", "difficulty": "hard", "successes": 18, "n": 20, "seconds": 431.869, "cut": 0, "ratio": 0.9, "ci_low":
      0.699, "ci_high": 0.9721}]}'
spec:
  model:
    name: openai/smollm3-3B
    baseUrl: http://127.0.0.1:8094/v1
    parameters:
      temperature: 0.0
      max_tokens: 256
  capabilities:
    instructionFollowing: 0.4167
    toolUsage: 0.4417
    reasoning: 0.5
    planning: 0.2417
    contextSpan: 0.5
    structuredOutput: 0.85
    codeGeneration: 0.95
  cost:
    inputPerMillion: 3
    outputPerMillion: 3
