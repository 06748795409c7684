"""Contains the zombie that serves one sandbox, with a shell and a Python kernel."""
