"""Errors about sites, their stations' folders, and their receipts."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.text import listing

_CHECK_THE_SHARE = "Check the network share. A rollback at the line PC itself still works."


class Stalled(EnvironmentFailure):
    """A station's folder did not answer in time."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} does not answer, so it is not known what the station runs now.",
            _CHECK_THE_SHARE,
        )
        self.folder = folder


class StationUnreachable(EnvironmentFailure):
    """No station is found in a site's folder."""

    def __init__(self, site: str, folder: Path) -> None:
        super().__init__(f"The station of {site} cannot be reached at {folder}.", _CHECK_THE_SHARE)
        self.site = site
        self.folder = folder


class FolderOfAnotherSystem(EnvironmentFailure):
    """A site's folder was recorded on Windows and is used on Linux, or the other way."""

    def __init__(self, site: str, recorded: str) -> None:
        super().__init__(
            f"The folder of {site} is recorded as {recorded}, which is a path for another "
            "operating system.",
            f"Set the environment variable INSPKG_FOLDERS to {recorded}=FOLDER, where FOLDER is "
            "the same folder on this PC.",
        )
        self.site = site


class SiteHasNoFolder(Refused):
    """An action needs the station's folder, but the site has an agent or no network."""

    def __init__(self, site: str) -> None:
        super().__init__(
            f"The registry has no network access to the folder of {site}.",
            "Do this at the site's line PC.",
        )
        self.site = site


class FolderHasAnotherStation(Refused):
    """A site's folder contains a station with another key."""

    def __init__(self, site: str, folder: Path) -> None:
        super().__init__(
            f"{folder} contains another station, not the one that is enrolled as {site}.",
            "If the station's folder has moved, add the site again with the new folder.",
        )
        self.site = site
        self.folder = folder


class FolderOfAnotherSite(Refused):
    """A folder is already the station of another site."""

    def __init__(self, folder: Path, site: str, *, in_another_registry: bool) -> None:
        where = " in another registry" if in_another_registry else ""
        super().__init__(f"{folder} is the station of {site}{where}.", "Use another folder.")
        self.folder = folder
        self.site = site


class SiteExists(Refused):
    """A site's name is already in use."""

    def __init__(self, site: str) -> None:
        super().__init__(
            f"The site {site} already exists.",
            "To give the site a new station, remove the site first.",
        )
        self.site = site


class NoAgentWaiting(Refused):
    """No agent has answered the invitation of these sites."""

    def __init__(self, patterns: Sequence[str], key: str | None) -> None:
        with_key = f" with key {key}" if key else ""
        super().__init__(
            f"No agent of {listing(patterns)} has contacted the server{with_key}.",
            "Start the agent at the line PC, and give it the invitation file.",
        )
        self.patterns = patterns
        self.key = key


class SeveralAgentsWaiting(Refused):
    """More than one station has answered the same invitation."""

    def __init__(self, site: str, keys: Sequence[str]) -> None:
        super().__init__(
            f"Several stations claim to be {site}. "
            f"Their keys are {listing(key[:12] for key in keys)}.",
            "The agent at the site's line PC prints the correct key. Accept only that key.",
        )
        self.site = site
        self.keys = keys


class ReceiptsOfAnotherRegistry(Refused):
    """A file contains receipts of a station that belongs to another registry."""

    def __init__(self, file: Path, site: str) -> None:
        super().__init__(
            f"{file} is from the site {site} of another registry.", "Try again without this file."
        )
        self.file = file
        self.site = site


class StationNotEnrolled(Refused):
    """Receipts are signed by a station that is not enrolled, and answers no open invitation."""

    def __init__(self, site: str, key: str) -> None:
        super().__init__(
            f"Some receipts are signed by key {key[:6]}, which is not enrolled as {site}.",
            "Only the newest invitation is valid, and it can be used only once. "
            "Bring the station's whole journal. If the registry was restored from a backup, "
            "an admin must resume it with this file.",
        )
        self.site = site
        self.key = key


class NoAdminLeft(Refused):
    """A change would end the last key that can enroll keys."""

    def __init__(self) -> None:
        super().__init__(
            "After this change, there would be nobody who can enroll a key.",
            "Enroll another admin first.",
        )
