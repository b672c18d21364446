"""Measures what wall screens cost the server. docs/speed.md has the results."""

import os
import sys
from contextlib import chdir, closing
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import inspkg
from agents import Processes, get
from inspkg_packager.base import disk
from inspkg_packager.protocol.records import Applied
from inspkg_registry.ledger.entries import Receipt
from inspkg_registry.ledger.writing import append_receipts
from load import enroll, usage
from plant import ask

SITES = 300
SCREENS = 30


def main() -> None:
    workspace, stations = enroll(SITES)
    for group in (stations[:1], stations[1:]):
        inspkg.rollout(workspace, "cap@1", [s.site for s in group], first="*", reason="new", wait=0)
        snapshot = workspace.snapshot
        orders = [snapshot.view_of(snapshot.site(s.site)).pending[0] for s in group]
        applied = (s.record(Applied(o, "simulated")) for s, o in zip(group, orders, strict=True))
        append_receipts(workspace.ledger, list(map(Receipt, applied)), snapshot.station_key)
    token = ask("viewer add screen", why="for the wall")["token"]
    with closing(Processes()) as processes:
        server, url = processes.serve()

        def cost(path: str, requests: int) -> float:
            before, _ = usage(server.pid)
            assert {get(url + path, token).status for _ in range(requests)} == {200}
            return usage(server.pid)[0] - before

        while b"Passed" not in get(f"{url}/audit", token).data:
            pass  # The first page starts an audit.
        print(f"The first survey of {SITES} sites: {cost('/', 1):.2f} s of processor time")
        ask("viewer add other", why="a new entry ends the survey")
        print(f"One refresh of {SCREENS} screens: {cost('/', SCREENS):.2f} s")


if __name__ == "__main__":
    with disk.scratch() as folder, chdir(folder):
        os.environ.update(INSPKG_HOME=str(folder / "home"), INSPKG_REGISTRY=".inspkg")
        main()
