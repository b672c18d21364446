"""Tells people by mail, chat or webhook what needs their attention."""
