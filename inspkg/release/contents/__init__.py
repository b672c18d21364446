"""Opens an exported package, to show, compare or extract what it contains."""
