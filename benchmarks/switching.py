"""Times what a line waits for: the first part after a switch, and a station with a long journal.

python benchmarks/switching.py FOLDER
"""

import sys
import time
import timeit
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

from inspkg import Inspector
from inspkg_packager.protocol.records import Checked
from inspkg_packager.station.folder import Station
from plant import REJECT, SITE, does, second_product, start_case
from speed import new_plant
from timing import INSPKG, measure

CASE = "pcb-detector"
RECORDS = 10_000
ROUNDS = 5


def add_records(count: int) -> None:
    def commit(station: Station) -> None:
        for _ in range(count):
            station.commit(Checked(problems=(), failed=()))

    Station.change(Path("station"), "benchmark", commit)


def first_parts(image: Path) -> None:
    """Each event comes after a pause, and so does the usual part that it is compared with."""
    events = {
        "nothing": (lambda: does(f"apply {CASE}@2 --site {SITE} --again"), lambda: None),
        "another record": (lambda: None, lambda: add_records(1)),
        "a rollback": (lambda: None, lambda: does("rollback --station station")),
        "a changeover": (
            lambda: does("changeover lid --station station"),
            lambda: does(f"changeover {CASE} --station station"),
        ),
    }
    times: dict[str, list[float]] = {name: [] for name in events}
    with Inspector.from_station("station") as inspector:
        for _ in range(ROUNDS):
            for name, (before, event) in events.items():
                before()
                inspector.inspect(image)
                time.sleep(2)
                event()
                times[name].append(timeit.timeit(lambda: inspector.inspect(image), number=1))
                assert inspector.inspect(image).decision != "ERROR"
    usual = median(times["nothing"])
    for name, seconds in times.items():
        print(
            f"  after {name}: {1000 * median(seconds):.0f} ms, {median(seconds) / usual:.2f} times"
        )


def commands() -> None:
    opening = "import inspkg; inspkg.Inspector.from_station('station').close()"
    does(f"apply {CASE}@2 --site {SITE} --again")
    for name, command in {
        "status": (*INSPKG, "status", "--station", "station"),
        "opening an Inspector": (sys.executable, "-c", opening),
        "rollback": (*INSPKG, "rollback", "--station", "station", "--reason", "benchmark"),
    }.items():
        print(f"  {name}: {measure(*command)}")


def main(data: Path) -> None:
    with new_plant():
        case, golden = start_case(data, CASE)
        does(f"site add {SITE} --dir station")
        for version in (1, 2):
            does(f"threshold set {CASE} reject={REJECT[CASE] + version / 1e6}")
            does(f"export {CASE}")
            does(f"apply {CASE}@{version} --site {SITE}")
        Path("model.onnx").unlink()
        second_product("--standby")
        does("rollback --station station")
        for title, count in (("a new station", 0), (f"{RECORDS:,} records", RECORDS)):
            print(title, flush=True)
            add_records(count)
            commands()
            first_parts(case / golden[0]["image"])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
