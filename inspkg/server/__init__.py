"""The HTTP server: an API for agents, and a console for people. It holds no signing key."""
