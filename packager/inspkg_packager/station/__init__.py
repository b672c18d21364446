"""The folder on a line PC: its releases, its journal, and how it installs and rolls back."""
