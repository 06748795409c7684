"""Contains the tools that a task can call: built-in tools, its own functions, remote tools and other agents."""
