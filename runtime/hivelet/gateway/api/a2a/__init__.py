"""Implements the A2A server of every Agent and Swarm."""
