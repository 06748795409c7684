"""The Redis commands and scripts of memory."""
