"""What a user would otherwise script. These programs import nothing of inspkg."""
