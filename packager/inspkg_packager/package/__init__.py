"""The package file: its layout, its documents, and how it is sealed and verified."""
