"""The tools that a task can call: built-in ones, its own functions, remote ones and other agents."""
