"""One module for each kind of manifest."""
