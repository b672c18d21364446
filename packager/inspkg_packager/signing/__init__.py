"""Keys, signed documents, and the rules for who may sign what."""
