"""Hands the files of an agent's skills to the tasks that read them."""
