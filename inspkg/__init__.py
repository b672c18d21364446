"""Gated, signed releases for AI visual inspection. docs/python-api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, InspkgError, Refused

if TYPE_CHECKING:
    from inspkg.admin.backup import backup
    from inspkg.deploy.apply import apply
    from inspkg.deploy.rollout import rollout
    from inspkg.deploy.switching import changeover, rollback
    from inspkg.deploy.withdraw import recall
    from inspkg.fleet.sites import add_site, remove_site
    from inspkg.line.inspector import Inspector
    from inspkg.line.loaded_release import PartResult, Result
    from inspkg.measure.compare import compare
    from inspkg.measure.evaluate import evaluate
    from inspkg.monitor.drift import drift
    from inspkg.monitor.explain import explain
    from inspkg.monitor.feedback import add_feedback
    from inspkg.monitor.line_results import Logs
    from inspkg.queries.exposure import where
    from inspkg.queries.history import history, threshold_history
    from inspkg.queries.status import status
    from inspkg.release.approvals import approve, revoke
    from inspkg.release.export import export
    from inspkg.release.gate import GateRefused, gate
    from inspkg.release.golden import accept_golden, set_golden
    from inspkg.release.thresholds import set_thresholds
    from inspkg.workspace.workspace import Workspace
    from inspkg_gates.families.reading import Box
    from inspkg_gates.tables.vocabulary import TableOptions
    from inspkg_packager.recipe.thresholds import Decision
    from inspkg_packager.station.switching import changeover_station, rollback_station

# Loaded on first use, so that a line program imports no SQL, and a rollback no inference library.
_HOMES = {
    "inspkg.admin.backup": ("backup",),
    "inspkg.deploy.apply": ("apply",),
    "inspkg.deploy.rollout": ("rollout",),
    "inspkg.deploy.switching": ("changeover", "rollback"),
    "inspkg.deploy.withdraw": ("recall",),
    "inspkg.fleet.sites": ("add_site", "remove_site"),
    "inspkg.line.inspector": ("Inspector",),
    "inspkg.line.loaded_release": ("PartResult", "Result"),
    "inspkg.measure.compare": ("compare",),
    "inspkg.measure.evaluate": ("evaluate",),
    "inspkg.monitor.drift": ("drift",),
    "inspkg.monitor.explain": ("explain",),
    "inspkg.monitor.feedback": ("add_feedback",),
    "inspkg.monitor.line_results": ("Logs",),
    "inspkg.queries.exposure": ("where",),
    "inspkg.queries.history": ("history", "threshold_history"),
    "inspkg.queries.status": ("status",),
    "inspkg.release.approvals": ("approve", "revoke"),
    "inspkg.release.export": ("export",),
    "inspkg.release.gate": ("GateRefused", "gate"),
    "inspkg.release.golden": ("accept_golden", "set_golden"),
    "inspkg.release.thresholds": ("set_thresholds",),
    "inspkg.workspace.workspace": ("Workspace",),
    "inspkg_gates.families.reading": ("Box",),
    "inspkg_gates.tables.vocabulary": ("TableOptions",),
    "inspkg_packager.recipe.thresholds": ("Decision",),
    "inspkg_packager.station.switching": ("changeover_station", "rollback_station"),
}

__all__ = [
    "BadInput",
    "Box",
    "Decision",
    "EnvironmentFailure",
    "GateRefused",
    "Inspector",
    "InspkgError",
    "Logs",
    "PartResult",
    "Refused",
    "Result",
    "TableOptions",
    "Workspace",
    "accept_golden",
    "add_feedback",
    "add_site",
    "apply",
    "approve",
    "backup",
    "changeover",
    "changeover_station",
    "compare",
    "drift",
    "evaluate",
    "explain",
    "export",
    "gate",
    "history",
    "recall",
    "remove_site",
    "revoke",
    "rollback",
    "rollback_station",
    "rollout",
    "set_golden",
    "set_thresholds",
    "status",
    "threshold_history",
    "where",
]


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'inspkg' has no attribute {name!r}")
