"""Plans and child tasks."""
