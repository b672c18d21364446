"""Upgrades a station to the newest format, when a person at its line PC asks for it."""

from pathlib import Path

from inspkg.line.errors import StationOnShare
from inspkg_packager.base import disk
from inspkg_packager.station.maintenance import upgrade_station


def upgrade_at_line_pc(folder: Path, *, is_line_pc: bool = False) -> bool:
    """Upgrade a station, and return False if it already had the newest format.

    A folder on a network share is refused, unless the person confirms that this is the line PC.
    """
    if disk.is_on_a_share(folder) and not is_line_pc:
        raise StationOnShare(folder)
    return upgrade_station(folder)
