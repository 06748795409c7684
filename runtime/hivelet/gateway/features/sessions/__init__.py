"""Keeps sessions, threads and their transcripts."""
