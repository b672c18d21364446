"""Times the first look at a large registry, its audit, and the queries after that."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import large_registry
from inspkg import Workspace
from inspkg_packager.base import disk
from plant import prepare, release
from plants import Inputs, new_plant
from table import Row
from timing import Run, command, in_turns

QUERIES = ("status", "status --at {}", "threshold history", "threshold history check-7")


def large_registries(_: Inputs) -> Iterator[Row]:
    with disk.scratch() as root:
        large, medium, small = (root / name for name in ("large", "medium", "small"))
        middle = {
            large: _fill(large, sites=1000, entries=10**6),
            medium: _fill(medium, sites=1000, entries=10**5),
            small: _fill(small, sites=20, entries=200),
        }
        first_audit = _as_newcomer("audit", large)
        first_look = _as_newcomer("status", large)
        audit = command("audit", large)()
        tenth = _as_newcomer("audit", medium)
        job = "a person's first `status`, with 1,000 sites and 1,000,000 entries"
        yield Row(job, first_look.seconds, "a first `audit`", first_audit.seconds, at_most=1)
        yield Row("that first `audit`", first_audit.seconds, "a later one", audit.seconds)
        yield Row("the same", first_audit.seconds, "100,000 entries", tenth.seconds, at_most=11)
        yield Row("its memory", first_audit.megabytes, "100,000 entries", tenth.megabytes, "MB")
        for query in QUERIES:
            sides = (command(query.format(middle[place]), place) for place in (large, small))
            ours, few = in_turns(5, *sides)
            job = f"`{query.format('TIME').replace('check-7', 'NAME')}`, after the first one"
            yield Row(job, ours.seconds, "200 entries", few.seconds, at_most=2)


def _fill(folder: Path, *, sites: int, entries: int) -> str:
    """Write a registry, and return the time in the middle of its history."""
    with new_plant(folder):
        prepare()
        release(0.5, apply=False)
        return large_registry.fill(Workspace.open(), sites, entries).isoformat()


def _as_newcomer(line: str, folder: Path) -> Run:
    shutil.rmtree(folder / "home")
    return command(line, folder)()
