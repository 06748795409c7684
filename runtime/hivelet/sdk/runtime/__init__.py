"""Contains the worker's runtime, which claims tasks, journals their effects and replays them."""
