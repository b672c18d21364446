"""Sites, and how the registry and their stations keep each other up to date."""
