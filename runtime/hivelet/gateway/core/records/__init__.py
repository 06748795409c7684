"""Defines the values that the core and the features exchange: tasks, runs, questions and budgets."""
