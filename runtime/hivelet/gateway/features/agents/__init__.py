"""Shows a namespace's Agents and Swarms with their health, and starts the Runs of a laptop's manifests."""
