"""Publishes events, answers the tasks that wait for them, and keeps event schemas and dead letters."""
