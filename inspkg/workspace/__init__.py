"""A registry as one person uses it: where it is, their key, and what a name refers to."""
