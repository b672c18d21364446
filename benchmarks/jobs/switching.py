"""Times what a line waits for: the first part after a switch, and a station with a long journal."""

import shutil
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from inspkg import Inspector
from inspkg_packager.base import disk
from inspkg_packager.protocol.records import Checked
from inspkg_packager.station.folder import Station
from plant import REJECT, SITE, does, second_product, start_case
from plants import Inputs, new_plant
from table import Row
from timing import INSPKG, Run, in_turns, measure

CASE = "pcb-detector"
RECORDS = 10_000
ROUNDS = 5
_OPENING = "import inspkg, sys; inspkg.Inspector.from_station(sys.argv[1]).close()"


def switches(inputs: Inputs) -> Iterator[Row]:
    with new_plant():
        case, golden = start_case(inputs.data, CASE)
        does(f"site add {SITE} --dir station")
        for version in (1, 2):
            does(f"threshold set {CASE} reject={REJECT[CASE] + version / 1e6}")
            does(f"export {CASE}")
            does(f"apply {CASE}@{version} --site {SITE}")
        Path("model.onnx").unlink()
        second_product("--standby")
        shutil.copytree("station", "new")
        _add_records(RECORDS)
        yield from _commands()
        yield from _first_parts(case / golden[0]["image"])


def _add_records(count: int) -> None:
    def commit(station: Station) -> None:
        for _ in range(count):
            station.commit(Checked(problems=(), failed=()))

    Station.change(Path("station"), "benchmark", commit)


def _commands() -> Iterator[Row]:
    for job, words in {
        "`rollback`": (*INSPKG, "rollback", "--reason", "benchmark", "--station"),
        "`status --station`": (*INSPKG, "status", "--station"),
        "opening an `Inspector`": (sys.executable, "-c", _OPENING),
    }.items():
        long, new = in_turns(ROUNDS, *(partial(_on_a_copy, words, s) for s in ("station", "new")))
        job += f", with {RECORDS:,} journal records"
        yield Row(job, long.seconds, "a new station", new.seconds, at_most=1.5)


def _on_a_copy(words: tuple[str, ...], station: str) -> Run:
    with disk.scratch() as folder:
        return measure(*words, shutil.copytree(station, folder / "station"))


def _first_parts(image: Path) -> Iterator[Row]:
    """Each event comes after a pause, and so does the usual part that it is compared with."""
    events: dict[str, tuple[str | None, Callable[[], object]]] = {
        "nothing": (f"apply {CASE}@2 --site {SITE} --again", lambda: None),
        "a rollback": (None, lambda: does("rollback --station station")),
        "a changeover": (
            "changeover lid --station station",
            lambda: does(f"changeover {CASE} --station station"),
        ),
        "another record": (None, lambda: _add_records(1)),
    }
    times: dict[str, list[float]] = {name: [] for name in events}
    with Inspector.from_station("station") as inspector:
        for _ in range(ROUNDS):
            for name, (before, event) in events.items():
                if before:
                    does(before)
                inspector.inspect(image)
                time.sleep(2)
                event()
                times[name].append(1000 * timeit.timeit(lambda: inspector.inspect(image), number=1))
                assert inspector.inspect(image).decision != "ERROR"
    usual = median(times.pop("nothing"))
    for name, milliseconds in times.items():
        job = f"the first part after {name}, likewise"
        at_most = 1.1 if name == "another record" else 2
        yield Row(job, median(milliseconds), "a usual part", usual, "ms", at_most=at_most)
