"""The words that people see for a site's state and a history item's kind.

JSON, CSV and xlsx files keep the stored words, because programs read them.
"""

_STATES = {"held": "rolled back", "silent": "no contact", "drift": "drift alarm"}
_OUTCOMES = {"carry": "file to carry", "stopped": "not ordered"}
_KINDS = {
    "apply-refused": "order refused",
    "approve": "approval",
    "check": "check passed",
    "compromise": "key compromised",
    "dataset-add": "data set added",
    "dataset-use": "data set used",
    "decline": "package declined",
    "enroll": "person enrolled",
    "fork": "journal conflict",
    "gate": "gate run",
    "golden-accept": "decisions accepted",
    "golden-add": "golden images added",
    "golden-set": "golden set stored",
    "init": "registry created",
    "key-confirm": "key confirmed",
    "learned": "trust update received",
    "provider": "provider changed",
    "prune": "packages deleted",
    "require-approval": "approval rule changed",
    "restored": "station repaired",
    "resume": "registry resumed",
    "retire": "key retired",
    "revoke": "package revoked",
    "site-add": "site added",
    "site-invite": "site invited",
    "site-remove": "site removed",
    "standby": "put on standby",
    "station": "station setup",
    "summaries": "daily summary",
    "threshold-set": "threshold changed",
    "upgrade": "station upgraded",
    "viewer-add": "viewer added",
    "viewer-remove": "viewer removed",
    "withdrawn": "package withdrawn",
}


def state_in_words(state: str) -> str:
    """Return the word for a site's state, as the terminal and the console show it."""
    return _STATES.get(state, state)


def outcome_in_words(outcome: str) -> str:
    """Return the words for a site's outcome in a rollout."""
    return _OUTCOMES.get(outcome, outcome)


def kind_in_words(kind: str) -> str:
    """Return the words for the kind of a history item."""
    return _KINDS.get(kind, kind.replace("-", " "))
