"""Runs that an evaluation starts: their recorded tool calls, and the judging of their results."""
