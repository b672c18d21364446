"""The release tool for AI visual inspection. docs/reference/python-api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inspkg.admin.backup import backup as backup
    from inspkg.deploy.apply import apply as apply
    from inspkg.deploy.rollout import rollout as rollout
    from inspkg.deploy.switching import changeover as changeover
    from inspkg.deploy.switching import rollback as rollback
    from inspkg.deploy.withdraw import recall as recall
    from inspkg.fleet.questions import history as history
    from inspkg.fleet.questions import status as status
    from inspkg.fleet.questions import threshold_history as threshold_history
    from inspkg.fleet.questions import where as where
    from inspkg.fleet.sites import add_site as add_site
    from inspkg.fleet.sites import remove_site as remove_site
    from inspkg.line.inspecting.inspector import Inspector as Inspector
    from inspkg.line.inspecting.loaded_release import PartResult as PartResult
    from inspkg.line.inspecting.loaded_release import Result as Result
    from inspkg.measure.compare import compare as compare
    from inspkg.measure.evaluate import evaluate as evaluate
    from inspkg.monitor.drift.verdict import drift as drift
    from inspkg.monitor.explain import explain as explain
    from inspkg.monitor.feedback import add_feedback as add_feedback
    from inspkg.monitor.line_results import Logs as Logs
    from inspkg.monitor.replay.workflow import replay as replay
    from inspkg.release.acceptance import accept_golden as accept_golden
    from inspkg.release.approvals import approve as approve
    from inspkg.release.approvals import decline as decline
    from inspkg.release.approvals import revoke as revoke
    from inspkg.release.export import export as export
    from inspkg.release.gate import GateRefused as GateRefused
    from inspkg.release.gate import gate as gate
    from inspkg.release.golden import set_golden as set_golden
    from inspkg.release.thresholds import set_thresholds as set_thresholds
    from inspkg.workspace.workspace import Workspace as Workspace
    from inspkg_gates.tables.vocabulary import TableOptions as TableOptions
    from inspkg_packager.base.errors import BadInput as BadInput
    from inspkg_packager.base.errors import EnvironmentFailure as EnvironmentFailure
    from inspkg_packager.base.errors import InspkgError as InspkgError
    from inspkg_packager.base.errors import Refused as Refused
    from inspkg_packager.package.findings import Box as Box
    from inspkg_packager.package.findings import Finding as Finding
    from inspkg_packager.recipe.thresholds import Decision as Decision
    from inspkg_packager.station.switching import changeover_station as changeover_station
    from inspkg_packager.station.switching import rollback_station as rollback_station

# Each is loaded on first use, so that a line program imports no SQL, and a rollback no NumPy.
_MODULES = {
    "backup": "inspkg.admin.backup",
    "apply": "inspkg.deploy.apply",
    "rollout": "inspkg.deploy.rollout",
    "changeover": "inspkg.deploy.switching",
    "rollback": "inspkg.deploy.switching",
    "recall": "inspkg.deploy.withdraw",
    "history": "inspkg.fleet.questions",
    "status": "inspkg.fleet.questions",
    "threshold_history": "inspkg.fleet.questions",
    "where": "inspkg.fleet.questions",
    "add_site": "inspkg.fleet.sites",
    "remove_site": "inspkg.fleet.sites",
    "Inspector": "inspkg.line.inspecting.inspector",
    "PartResult": "inspkg.line.inspecting.loaded_release",
    "Result": "inspkg.line.inspecting.loaded_release",
    "compare": "inspkg.measure.compare",
    "evaluate": "inspkg.measure.evaluate",
    "drift": "inspkg.monitor.drift.verdict",
    "explain": "inspkg.monitor.explain",
    "add_feedback": "inspkg.monitor.feedback",
    "Logs": "inspkg.monitor.line_results",
    "replay": "inspkg.monitor.replay.workflow",
    "approve": "inspkg.release.approvals",
    "decline": "inspkg.release.approvals",
    "revoke": "inspkg.release.approvals",
    "export": "inspkg.release.export",
    "GateRefused": "inspkg.release.gate",
    "gate": "inspkg.release.gate",
    "accept_golden": "inspkg.release.acceptance",
    "set_golden": "inspkg.release.golden",
    "set_thresholds": "inspkg.release.thresholds",
    "Workspace": "inspkg.workspace.workspace",
    "Box": "inspkg_packager.package.findings",
    "Finding": "inspkg_packager.package.findings",
    "TableOptions": "inspkg_gates.tables.vocabulary",
    "BadInput": "inspkg_packager.base.errors",
    "EnvironmentFailure": "inspkg_packager.base.errors",
    "InspkgError": "inspkg_packager.base.errors",
    "Refused": "inspkg_packager.base.errors",
    "Decision": "inspkg_packager.recipe.thresholds",
    "changeover_station": "inspkg_packager.station.switching",
    "rollback_station": "inspkg_packager.station.switching",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'inspkg' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
