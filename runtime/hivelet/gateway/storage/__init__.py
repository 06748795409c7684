"""Connects to Redis and to the bucket. Nothing here knows about tasks."""
