"""Lists a person's conversations for the console, and shows each one whole."""
