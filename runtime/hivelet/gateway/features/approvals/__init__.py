"""Handles requests for approval, and the questions that a task asks its caller."""
