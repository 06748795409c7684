"""Contains the builder, which starts and removes a swarm's zombies."""
