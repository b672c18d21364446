"""Decides logged parts again with a candidate: from their scores if possible, else from frames.

If a decision from scores comes to depend on another field of a row, add it in `unchanged.py` too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from inspkg.line.inspecting.loaded_release import LoadedRelease
from inspkg.monitor.line_results import LineResults
from inspkg.monitor.replay.bounds import ANY_DECISION, Bounds, Comparison
from inspkg.monitor.replay.frames import proven_frame
from inspkg.queries.sites import sites_like
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.parts import view_fault
from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.errors import NoResult
from inspkg_gates.logs.rows import LogRow
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.thresholds import Decision, as_text, worst
from inspkg_registry.errors import UnknownSite

Source = Literal["score", "image"]

_SAME_NAME = "Rows with the same part name and no view may be different parts."
_VIEWS_MISSING = "The log does not have each view of the part once."
_UNKNOWN_PACKAGE = "The registry does not know the package that decided."


class Replayed(NamedTuple):
    """What is known about the candidate's decision for one row."""

    row: LogRow
    was: Decision | None
    bounds: Bounds = ANY_DECISION
    doubt: str = ""  # why the bounds differ
    source: Source = "score"
    score: float | None = None
    detail: str = ""  # the defect or the error, if the candidate ran


@dataclass(frozen=True)
class ReplayedPart:
    """One part, or one image that belongs to no part."""

    views: list[Replayed]
    was: Decision | None
    at_least: Decision  # the candidate's decision, if there is no doubt
    doubt: str


class _OpenView(NamedTuple):
    """A view that only its frame can decide."""

    views: list[Replayed]
    at: int
    loaded: LoadedRelease


class Candidate:
    """A package that is tried on a log. Its model is loaded only if a frame needs it."""

    def __init__(
        self,
        workspace: Workspace,
        results: LineResults,
        package: Package,
        folder: Path,
        provider: str | None,
    ) -> None:
        self._results = results
        self._sites = sites_like(workspace, None)
        self._package = package
        self._folder = folder
        self._provider = provider
        self._loaded: dict[str, LoadedRelease] = {}  # by the thresholds
        self._ran = cache(lambda digest: stored_package(workspace, results.exports[digest].release))
        self._comparison = cache(self._compare)
        self._model_of = cache(results.model_of)

    def decide(self, parts: Sequence[Sequence[LogRow]]) -> list[ReplayedPart]:
        """Decide several parts, each given by its rows."""
        replayed = [[self._from_score(row) for row in rows] for rows in parts]
        open_views = [
            _OpenView(views, index, self._load(view.row.site))
            for views in replayed
            for index, view in enumerate(views)
            if view.doubt and view.doubt != _UNKNOWN_PACKAGE and view.row.image_sha256
        ]
        decided = on_all_cores(
            lambda each: _from_frame(each.views[each.at], each.loaded), open_views
        )
        for (views, index, _), view in zip(open_views, decided, strict=True):
            views[index] = view
        return [self._merge(views) for views in replayed]

    def close(self) -> None:
        """Release the model, because Windows cannot delete weights that a session still maps."""
        self._loaded.clear()

    def _at(self, package: Package, site: str | None) -> Package:
        """Return a package with a site's thresholds. Another name would get the common ones."""
        if site and package.site_thresholds and site not in self._sites:
            raise UnknownSite(
                site,
                f"{package.release} has thresholds for single sites, so each row needs the full "
                "name that its site has in the registry.",
            )
        return package.for_site(site)

    def _compare(self, digest: str, site: str | None) -> Comparison:
        return Comparison(self._at(self._ran(digest), site), self._at(self._package, site))

    def _load(self, site: str | None) -> LoadedRelease:
        package = self._at(self._package, site)
        key = as_text(package.thresholds)
        if key not in self._loaded:
            loaded = LoadedRelease(package, self._folder, self._provider, for_batches=True)
            self._loaded[key] = loaded
        return self._loaded[key]

    def _from_score(self, row: LogRow) -> Replayed:
        was = row.decision
        if row.package not in self._results.exports:
            return Replayed(row, was, doubt=_UNKNOWN_PACKAGE)
        if row.score is None or was == Decision.ERROR:
            return _in_doubt(row, was or Decision.ERROR, "The line had no score.")
        comparison = self._comparison(row.package, row.site)
        if was is None:
            best, worst_then = comparison.old.bounds(row.score, row.rounding)
            if best != worst_then:
                return Replayed(row, None, doubt="The log does not say what the line decided.")
            was = best
        if self._model_of(row.package) != self._model_of(self._package.release.sha256):
            return _in_doubt(row, was, "The model or its recipe differs.")
        bounds = comparison.bounds(row.score, row.rounding, was)
        if bounds is None:
            return _in_doubt(row, was, "The logged decision does not fit the logged score.")
        if bounds.best == bounds.worst:
            return Replayed(row, was, bounds, score=row.score)
        if bounds.worst == Decision.ERROR:
            return _in_doubt(row, was, "The frame check differs.", bounds)
        return _in_doubt(row, was, "The logged score alone does not decide.", bounds)

    def _merge(self, views: list[Replayed]) -> ReplayedPart:
        first = views[0].row
        logged = [view.was for view in views if view.was]
        was = worst(logged) if len(logged) == len(views) else None
        # The line adds an ERROR row with no image to a part whose views are not complete.
        images = [view for view in views if not _marks_a_fault(view.row)] or views
        at_least = worst(view.bounds.best for view in images)
        at_most = worst(view.bounds.worst for view in images)
        doubt = next((view.doubt for view in images if view.doubt), "")
        if self._has_wrong_views(first, images):
            is_explained = len(images) < len(views) or self._needs_other_views(first)
            if is_explained and all(view.row.view for view in images):
                at_least = Decision.ERROR
            at_most = Decision.ERROR
            doubt = doubt or _VIEWS_MISSING
        if was == at_least and _hides_a_worse_row(images):
            return ReplayedPart(views=images, was=was, at_least=at_least, doubt=_SAME_NAME)
        is_certain = at_least == at_most and was is not None
        doubt = "" if is_certain else doubt or "The log does not say what the line decided."
        return ReplayedPart(views=images, was=was, at_least=at_least, doubt=doubt)

    def _has_wrong_views(self, first: LogRow, images: Sequence[Replayed]) -> bool:
        """Say whether the logged views would not form one complete part for the candidate."""
        spec = self._package.manifest.recipe.part
        return bool(first.part and view_fault(spec, [view.row.view for view in images]))

    def _needs_other_views(self, row: LogRow) -> bool:
        """Say whether the candidate's views differ from those of the package that decided."""
        if row.package not in self._results.exports:
            return False
        views = self._ran(row.package).manifest.recipe.part.views
        return views != self._package.manifest.recipe.part.views


def _hides_a_worse_row(images: Sequence[Replayed]) -> bool:
    """Say whether a row may have become worse that could also be another part with this name."""
    has_no_views = len(images) > 1 and not all(view.row.view for view in images)
    is_worse = (view.was and worst([view.was, view.bounds.worst]) != view.was for view in images)
    return has_no_views and any(is_worse)


def _marks_a_fault(row: LogRow) -> bool:
    return row.decision == Decision.ERROR and not (row.view or row.image or row.saved_frame)


def _in_doubt(row: LogRow, was: Decision, why: str, bounds: Bounds = ANY_DECISION) -> Replayed:
    """Return a row that its score does not decide. If it has no frame either, say that too."""
    if not row.image_sha256:
        try:
            proven_frame(row)
        except NoResult as error:
            why = f"{why} {error}"
    return Replayed(row, was, bounds, doubt=why)


def _from_frame(view: Replayed, loaded: LoadedRelease) -> Replayed:
    try:
        _, frame = proven_frame(view.row)
    except NoResult as error:
        return view._replace(doubt=f"{view.doubt} {error}")
    result = loaded.inspect(frame, "bgr", view.row.view or None)
    return Replayed(
        row=view.row,
        was=view.was,
        bounds=Bounds(result.decision, result.decision),
        source="image",
        score=result.score,
        detail=result.error or result.defect or "",
    )
