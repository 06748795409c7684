"""The gateway's end of the worker link."""
