"""What the gateway does for a task in the outside world."""
