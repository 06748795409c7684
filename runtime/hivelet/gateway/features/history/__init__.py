"""Starting, listing, inspecting and retrying runs, for the command line and the console."""
