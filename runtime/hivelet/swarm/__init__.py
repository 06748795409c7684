"""Orchestrator, planner, builder and zombie."""
