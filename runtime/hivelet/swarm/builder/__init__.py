"""The builder, which starts and removes a swarm's zombies."""
