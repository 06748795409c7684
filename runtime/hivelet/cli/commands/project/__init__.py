"""Holds the commands that work on a project's files, such as `init`, `run`, `dev` and `deploy`."""
