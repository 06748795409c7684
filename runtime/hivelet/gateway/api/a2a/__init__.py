"""The A2A server of every Agent and Swarm."""
