"""The words that people see for a site's state. JSON keeps the stored words."""

_WORDS = {"held": "rolled back", "silent": "no contact"}


def state_in_words(state: str) -> str:
    """Return the word for a site's state, as the terminal and the console show it."""
    return _WORDS.get(state, state)
