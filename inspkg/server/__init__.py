"""The HTTP server. It has no signing key, and it never changes a station.

`agents` is the API for agents, and `console` has the pages for people. Both use the other modules.
"""
