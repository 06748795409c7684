"""Starts, lists, shows, cancels and retries runs, for the command line and the console."""
