"""Holds simulated stations against one real server on PostgreSQL, over TLS on loopback.

    python benchmarks/load.py [--stations 1000] [--interval 10] [--seconds 120]

They all connect within one interval, as after an outage. Until half time they only poll, and then
a package is rolled out to them all.
"""

import os
import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing
from pathlib import Path

import click

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import inspkg
from agents import Processes
from inspkg.line.agent.client import Client
from inspkg_packager.base import disk
from inspkg_packager.base.documents import sha256
from inspkg_packager.protocol import calls
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied
from inspkg_registry.ledger.entries import Receipt, SiteAdded
from inspkg_registry.ledger.writing import append_receipts
from plant import does, prepare
from services import Postgres, write_certificate
from simulated import SimulatedStation, site_names


class Load:
    def __init__(self, url: str, registry: str, interval: float) -> None:
        self._url, self._registry, self._interval = url, registry, interval
        self.polls: list[tuple[float, float]] = []  # when each began, and how long it took
        self.errors: Counter[str] = Counter()

    def be(self, station: SimulatedStation, start: float, end: float) -> None:
        client = Client(self._url, ca=Path("tls.pem"))
        client.sign_as(station.key, self._registry)
        due = start + random.Random(station.site).uniform(0, self._interval)
        while due < end:  # On a fixed beat, so that a slow server gets no relief.
            time.sleep(max(0, due - time.monotonic()))
            try:
                briefing = client.call("/v1/poll", calls.Poll(self._interval), calls.Briefing)
                self.polls.append((due, time.monotonic() - due))
                if briefing.order:
                    digest = briefing.order.unverified(Order).release.sha256
                    with client.request("GET", f"/v1/packages/{digest}") as response:
                        assert sha256(response.read()) == digest
                    receipt = station.record(Applied(briefing.order, "simulated"))
                    client.call("/v1/receipts", calls.Sent((receipt,)), calls.Taken)
            except inspkg.InspkgError as error:
                self.errors[error.cause] += 1
            due += self._interval


def enroll(count: int) -> tuple[inspkg.Workspace, list[SimulatedStation]]:
    workspace = inspkg.Workspace.create(name="benchmark")
    prepare()
    does("export cap")
    stations = [SimulatedStation(name, workspace.roster) for name in site_names(count)]
    workspace.record(*(SiteAdded(s.site, None, s.key.public.pem, "load", True) for s in stations))
    append_receipts(
        workspace.ledger, [Receipt(s.first) for s in stations], workspace.snapshot.station_key
    )
    return workspace, stations


def usage(pid: int) -> tuple[float, float]:
    """Seconds of processor time, and megabytes in memory."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def summary(seconds: list[float]) -> str:
    cuts = statistics.quantiles(seconds, n=100)
    return f"{len(seconds):,} polls, p50 {1000 * cuts[49]:.1f} ms, p99 {1000 * cuts[98]:.1f} ms"


@click.command()
@click.option("--stations", "count", type=click.IntRange(1, 5000), default=1000)
@click.option("--interval", type=click.FloatRange(1, 10), default=10.0)
@click.option("--seconds", type=click.FloatRange(60, 600), default=120.0)
def main(count: int, interval: float, seconds: float) -> None:
    with (
        disk.scratch() as folder,
        chdir(folder),
        closing(Postgres(durable=True)) as postgres,
        closing(Processes()) as processes,
        ThreadPoolExecutor(count) as threads,
    ):
        places = {"INSPKG_STORE": str(folder / "files"), "INSPKG_HOME": str(folder / "home")}
        os.environ.update(places, INSPKG_REGISTRY=postgres.new_database())
        workspace, stations = enroll(count)
        write_certificate()
        server, url = processes.serve("serve --port 0 --cert tls.pem --cert-key tls.key")
        load, start = Load(url, workspace.id, interval), time.monotonic() + 5
        half = start + seconds / 2
        running = [threads.submit(load.be, s, start, start + seconds) for s in stations]
        connected = start + 2 * interval
        time.sleep(connected - time.monotonic())
        before = usage(server.pid)[0]
        time.sleep(half - time.monotonic())
        spent = usage(server.pid)[0] - before
        line = "rollout cap@1 --site * --first 10 --wait 60 --reason load"
        rollout = processes.start(line, "rollout.log")
        code, took = rollout.wait(), time.monotonic() - half
        for each in running:
            each.result()

        phases = {
            "Connecting": (start, connected),
            "Polling": (connected, half),
            "Rolling out": (half, half + took),
        }
        for phase, (first, last) in phases.items():
            print(f"{phase}: {summary([t for began, t in load.polls if first <= began < last])}")
        print(f"The rollout took {took:.0f} s: {Path('rollout.log').read_text().splitlines()[-1]}")
        cost, memory = 1000 * spent * interval / count / (half - connected), usage(server.pid)[1]
        print(f"Server: {cost:.1f} ms of processor a poll, {memory:.0f} MB")
        print(f"Errors: {dict(load.errors) or 'none'}")
        sys.exit(bool(code or load.errors))


if __name__ == "__main__":
    main()
