"""Contains a swarm's orchestrator, planner, builder and zombie, and the entry point of every worker."""
