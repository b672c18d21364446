"""The saved snapshot gives the same answers as the ledger itself."""

from pathlib import Path

from inspkg import Workspace
from plant import does


def test_stations_stay_in_the_order_of_their_enrollment(exported):
    names = [f"site{number}" for number in range(8)]
    for name in names:
        does(f"site add {name} --dir {name}")
    for _ in ("which saves a snapshot", "which reads it"):
        workspace = Workspace.open(home=Path("../newcomer"))
        assert [site.name for site in workspace.snapshot.all_stations()] == names
