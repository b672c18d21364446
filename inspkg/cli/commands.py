"""Lists every command, with its summary and its function. Only the command that runs is loaded."""

from importlib import import_module
from typing import Any

import click


class Lazy(click.Command):
    """Takes a command's place in help and shell completion, until that command is used.

    `function` is MODULE:NAME, where MODULE is below `inspkg.cli`.
    """

    def __init__(self, name: str, function: str, summary: str) -> None:
        super().__init__(name, short_help=summary)
        self.function = function

    def load(self) -> click.Command:
        """Import the real command."""
        module, _, name = self.function.partition(":")
        command: click.Command = getattr(import_module(f"inspkg.cli.{module}"), name)
        return command

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        """Let the real command parse the arguments. click then runs that command."""
        return self.load().make_context(*args, **kwargs)


def _group(name: str, summary: str, *commands: Lazy) -> click.Group:
    return click.Group(name, commands, help=summary, short_help=summary)


# fmt: off
_THRESHOLD = _group(
    "threshold", "Change thresholds, or see who changed them and why.",
    Lazy("set", "release.thresholds:threshold_set", "Record new thresholds."),
    Lazy("history", "fleet.history:threshold_history", "List every threshold change."),
)
_GOLDEN = _group(
    "golden", "Define a golden set, or accept changes to its decisions.",
    Lazy("set", "release.golden:golden_set", "Define the images that every export is tested on."),
    Lazy("accept", "release.golden:golden_accept", "Accept changed decisions as the reference."),
)
_SITE = _group(
    "site", "Add, list, reset or remove the places where packages run.",
    Lazy("add", "fleet.sites:site_add", "Add a site, or change how a site is reached."),
    Lazy("accept", "fleet.sites:site_accept", "Enroll stations that answered an invitation."),
    Lazy("list", "fleet.sites:site_list", "List the sites and their states."),
    Lazy("update", "fleet.sites:site_update", "Write key changes and revocations to a file."),
    Lazy("reset", "fleet.sites:site_reset", "Give a site a new key and a new journal."),
    Lazy("remove", "fleet.sites:site_remove", "Remove a site, and keep its history."),
)
_DATASET = _group(
    "dataset", "Manage training, tuning and evaluation sets.",
    Lazy("add", "measure.datasets:dataset_add", "Register a set of labeled images."),
    Lazy("list", "measure.datasets:dataset_list", "List the sets of an inspection."),
    Lazy("check", "measure.datasets:dataset_check", "Find what the sets have in common."),
    Lazy("export", "measure.datasets:dataset_export", "Write the images of a set to a folder."),
)
_STATION = _group(
    "station", "Run or maintain a station at its line PC. This needs no registry.",
    Lazy("serve", "line.service:serve", "Serve other programs and the operator's page."),
    Lazy("check", "line.self_tests:check", "Verify and self-test the packages that run here."),
    Lazy("provider", "line.self_tests:provider", "Change the execution provider."),
    Lazy("prune", "line.maintenance:prune", "Delete old versions that are no longer needed."),
    Lazy("upgrade", "line.maintenance:upgrade", "Upgrade the station to the newest format."),
    Lazy("summarize", "line.summarize:summarize", "Record daily summaries in the journal."),
    Lazy("enroll", "line.offline:enroll", "Create a station from an invitation file."),
    Lazy("install", "line.offline:install", "Install a file that was carried to the line PC."),
    Lazy("receipts", "line.offline:receipts", "Write receipts to carry to the registry."),
)
_FEEDBACK = _group(
    "feedback", "Add images from the line or from complaints to a set.",
    Lazy("sheet", "monitor.feedback_sheet:feedback_sheet", "List images for people to judge."),
    Lazy("add", "monitor.feedback:feedback_add", "Add the judged images of a sheet to a set."),
    Lazy("figures", "monitor.feedback_figures:feedback_figures", "Count the verdicts of a sheet."),
)
_VIEWER = _group(
    "viewer", "Manage the tokens that give access to the console.",
    Lazy("add", "admin.viewers:viewer_add", "Create a token for a person or a screen."),
    Lazy("remove", "admin.viewers:viewer_remove", "Remove a token."),
    Lazy("list", "admin.viewers:viewer_list", "List who has a token."),
)
_KEY = _group(
    "key", "Show, renew or protect your key.",
    Lazy("show", "admin.keys:key_show", "Print your public key."),
    Lazy("new", "admin.keys:key_new", "Create a new key pair."),
    Lazy("passphrase", "admin.keys:key_passphrase", "Set, change or remove the passphrase."),
)
_PEOPLE = _group(
    "people", "Manage the people who may sign, and their keys.",
    Lazy("add", "admin.people:people_add", "Enroll a person's public key."),
    Lazy("replace", "admin.people:people_replace", "Replace a person's key."),
    Lazy("confirm", "admin.people:people_confirm", "Confirm who owns a new key."),
    Lazy("retire", "admin.people:people_retire", "Retire a key, so that it can no longer sign."),
    Lazy("list", "admin.people:people_list", "List every key that was ever enrolled."),
)
# fmt: on

SECTIONS: dict[str, list[click.Command]] = {
    "Daily work": [
        _THRESHOLD,
        Lazy("export", "release.gating:export", "Run the gate, and sign the next version."),
        Lazy("apply", "deploy.applying:apply", "Install a package at a site, and switch to it."),
        Lazy("changeover", "deploy.switching:changeover", "Switch to another product."),
        Lazy("rollback", "deploy.switching:rollback", "Go back to the version that ran before."),
        Lazy("status", "fleet.status:status", "Show what each site runs, and what is pending."),
    ],
    "Set up": [
        Lazy("demo", "story:demo", "Show the main steps, with generated example images."),
        Lazy("init", "admin.init:init", "Create a registry, with you as its admin."),
        Lazy("new", "release.drafting:new", "Write a draft recipe for a model."),
        _GOLDEN,
        _SITE,
    ],
    "Check a package": [
        Lazy("gate", "release.gating:gate", "Run the gate without exporting."),
        Lazy("run", "line.running:run", "Inspect image files in the same way as the line."),
        Lazy("verify", "line.verify:verify", "Check a package's contents and signature."),
        Lazy("show", "release.packages:show", "Verify a package, and show what it contains."),
        Lazy("diff", "release.packages:diff", "List the differences between two packages."),
    ],
    "Measure a model": [
        Lazy("evaluate", "measure.evaluate:evaluate", "Measure escapes, false rejects and speed."),
        Lazy("tune", "measure.tune:tune", "Propose thresholds."),
        Lazy("compare", "measure.compare:compare", "Compare two versions on the same images."),
        Lazy("optimize", "release.optimize:optimize", "Look for a faster way to run a model."),
        _DATASET,
    ],
    "At the line": [
        _STATION,
        Lazy("receipts", "fleet.receipts:receipts", "Import receipt files from stations."),
    ],
    "Monitor the line": [
        Lazy("drift", "monitor.drift:drift", "Check whether scores or decisions have changed."),
        Lazy("explain", "monitor.explain:explain", "Show what changed at a site on one day."),
        Lazy("replay", "monitor.replay:replay", "Show how a package would decide logged parts."),
        Lazy("summarize", "monitor.summarize:summarize", "Record daily summaries of result logs."),
        _FEEDBACK,
        Lazy("notify", "monitor.notify:notify", "Send notices by mail, chat or webhook."),
    ],
    "Manage many sites": [
        Lazy("rollout", "deploy.applying:rollout", "Apply a package to many sites."),
        Lazy("console", "fleet.serving:console", "Review and sign in a local browser."),
        Lazy("serve", "fleet.serving:serve", "Run the server for agents and the console."),
        Lazy("agent", "line.agent:agent", "Receive orders and send receipts, at a line PC."),
        _VIEWER,
    ],
    "People and approval": [
        _KEY,
        _PEOPLE,
        Lazy("policy", "release.approvals:policy", "Show or set whether packages need approval."),
        Lazy("approve", "release.approvals:approve", "Approve another person's package."),
        Lazy("decline", "release.approvals:decline", "Block a package until you approve it."),
        Lazy("revoke", "release.approvals:revoke", "Block a package permanently."),
    ],
    "History and audit": [
        Lazy("history", "fleet.history:history", "List what happened, who did it, when and why."),
        Lazy("where", "fleet.where:where", "List where and when a package ran."),
        Lazy("evidence", "admin.evidence:evidence", "Write a signed report of a site and period."),
        Lazy("audit", "admin.audit:audit", "Check every signature, stored file and station."),
    ],
    "Backup and recovery": [
        Lazy("backup", "admin.backup:backup", "Copy the whole registry to one file."),
        Lazy("restore", "admin.backup:restore", "Create a registry from a backup."),
        Lazy("resume", "admin.backup:resume", "Continue after restoring an older backup."),
    ],
}
