"""What a registry and a station send to each other."""
