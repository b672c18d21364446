"""Gated, signed releases for AI visual inspection. docs/python-api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, InspkgError, Refused

if TYPE_CHECKING:
    from inspkg.inspector import Inspector
    from inspkg.loaded import PartResult, Result
    from inspkg.workflows.backup import backup
    from inspkg.workflows.compare import compare
    from inspkg.workflows.deploy import apply, changeover, rollback
    from inspkg.workflows.drift import drift
    from inspkg.workflows.evaluate import evaluate
    from inspkg.workflows.explain import explain
    from inspkg.workflows.export import export
    from inspkg.workflows.feedback import add_feedback
    from inspkg.workflows.gate import GateRefused, gate
    from inspkg.workflows.golden import accept_golden, set_golden
    from inspkg.workflows.line_results import Logs
    from inspkg.workflows.recall import recall
    from inspkg.workflows.records import history, threshold_history
    from inspkg.workflows.rollout import rollout
    from inspkg.workflows.sites import add_site, remove_site
    from inspkg.workflows.status import status
    from inspkg.workflows.thresholds import set_thresholds
    from inspkg.workflows.trust import approve, revoke
    from inspkg.workflows.whereabouts import where
    from inspkg.workspace import Workspace
    from inspkg_gates.families.reading import Box
    from inspkg_gates.tables.vocabulary import TableOptions
    from inspkg_packager.recipe.thresholds import Decision
    from inspkg_packager.station.switching import changeover_station, rollback_station

# Loaded on first use, so that a line program imports no SQL, and a rollback no inference library.
_HOMES = {
    "inspkg.inspector": ("Inspector",),
    "inspkg.loaded": ("PartResult", "Result"),
    "inspkg_gates.tables.vocabulary": ("TableOptions",),
    "inspkg.workflows.deploy": ("apply", "changeover", "rollback"),
    "inspkg.workflows.sites": ("add_site", "remove_site"),
    "inspkg.workflows.trust": ("approve", "revoke"),
    "inspkg.workflows.backup": ("backup",),
    "inspkg.workflows.compare": ("compare",),
    "inspkg.workflows.drift": ("drift",),
    "inspkg.workflows.explain": ("explain",),
    "inspkg.workflows.feedback": ("add_feedback",),
    "inspkg.workflows.line_results": ("Logs",),
    "inspkg.workflows.evaluate": ("evaluate",),
    "inspkg.workflows.export": ("export",),
    "inspkg.workflows.gate": ("GateRefused", "gate"),
    "inspkg.workflows.golden": ("accept_golden", "set_golden"),
    "inspkg.workflows.records": ("history", "threshold_history"),
    "inspkg.workflows.recall": ("recall",),
    "inspkg.workflows.rollout": ("rollout",),
    "inspkg.workflows.status": ("status",),
    "inspkg.workflows.whereabouts": ("where",),
    "inspkg.workflows.thresholds": ("set_thresholds",),
    "inspkg.workspace": ("Workspace",),
    "inspkg_gates.families.reading": ("Box",),
    "inspkg_packager.station.switching": ("changeover_station", "rollback_station"),
    "inspkg_packager.recipe.thresholds": ("Decision",),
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
