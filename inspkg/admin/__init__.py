"""Manages a registry: people and keys, console tokens, audits and backups."""
