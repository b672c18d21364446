"""What people do, each joining the packager, the gates and the registry."""
