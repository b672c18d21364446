"""Commands that set up and protect the registry, and manage people and keys."""
