"""Runs each action on a thread of its own, so that a rollback never waits for a long gate run."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from secrets import token_hex
from threading import Thread
from typing import TypeVar

from inspkg.server.console.views import PageValues
from inspkg.web.messages import Denied
from inspkg.workspace.home import Home, no_asking
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_registry.storage.address import Address

T = TypeVar("T")

log = logging.getLogger("inspkg")

_JOBS_KEPT = 100


@dataclass(frozen=True)
class Finished:
    """What the browser does after an action: it opens a page, and shows some notes there."""

    page: str | None  # empty for the same page, and None for the job's own page
    notes: Sequence[str] = ()
    template: str = ""  # of the job's own page
    values: PageValues = field(default_factory=dict)


Action = Callable[[Workspace], Finished]


@dataclass
class Job:
    """One action, with its progress. It has ended when it has an outcome."""

    title: str = ""
    done: int = 0
    total: int = 0  # 0 while nothing is counted
    outcome: Finished | str | None = None  # A text says why the action failed.

    def progress(self, items: Iterable[T], title: str, total: int) -> Iterator[T]:
        """Yield the same items, and count them."""
        self.title = title
        self.done = 0
        self.total = total
        for item in items:
            yield item
            self.done += 1
        self.title = ""
        self.total = 0


class Jobs:
    """The last actions of one console."""

    def __init__(self, address: Address, home: Home) -> None:
        self._address = address
        self._home = home
        self._jobs: dict[str, Job] = {}

    def start(self, action: Action, passphrase: str) -> str:
        """Start an action, and return the id of its job. The passphrase is used only for it."""
        job_id = token_hex(8)
        job = self._jobs[job_id] = Job()
        if len(self._jobs) > _JOBS_KEPT:
            del self._jobs[next(iter(self._jobs))]
        home = Home(self._home.folder, lambda path: passphrase or no_asking(path))
        Thread(target=self._run, args=(job, action, home), daemon=True).start()
        return job_id

    def get(self, job_id: str) -> Job:
        """Return a job, or answer 404."""
        if job_id not in self._jobs:
            raise Denied(404, "The console no longer knows this action.", "Look in the history.")
        return self._jobs[job_id]

    def _run(self, job: Job, action: Action, home: Home) -> None:
        try:
            workspace = Workspace(self._address, home, job.progress)
            workspace.check_not_cut_off()
            job.outcome = action(workspace)
        except (InspkgError, OSError) as error:
            job.outcome = str(error)
        except Exception as error:  # The page must not wait forever.
            log.exception("An action has failed.")
            job.outcome = (
                f"The action has failed: {error!r}. Look in the history for what was done."
            )
