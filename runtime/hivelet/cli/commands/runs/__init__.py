"""Holds the commands that start runs and inspect them: `send`, `chat`, `console` and `runs`."""
