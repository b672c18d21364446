"""The folder on a line PC: its packages, its journal, and how it installs and rolls back."""
