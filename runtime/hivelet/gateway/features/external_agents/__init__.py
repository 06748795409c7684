"""Runs the tasks of agents on other frameworks, over A2A."""
