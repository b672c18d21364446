"""The console: read-only pages and downloads for people with a viewer token."""
