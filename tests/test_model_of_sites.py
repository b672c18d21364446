"""Random stories of two sites, one of them with no network, against a model of plain lists."""

import os
import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import inspkg
from inspkg import offline
from inspkg.workflows.audit import audit
from inspkg.workflows.deploy import write_updates
from inspkg.workflows.receipts import import_receipts
from plant import active, does, enroll_offline, release

VERSIONS = range(1, 5)
versions, sites = st.sampled_from(VERSIONS), st.sampled_from(["near", "far"])


@dataclass
class Line:
    stack: list = field(default_factory=list)
    backed_out: set = field(default_factory=set)
    revoked: set = field(default_factory=set)  # as far as it has heard
    rollbacks: int = 0
    counter: int = 0

    @property
    def runs(self):
        return self.stack[-1] if self.stack else None

    def apply(self, version, again):
        if version in self.revoked or (version in self.backed_out and not again):
            return False
        self.backed_out.discard(version)
        self.stack += [version] * (version != self.runs)
        return True

    def roll_back(self):
        barred = self.backed_out | self.revoked | {self.runs}
        earlier = [at for at, version in enumerate(self.stack) if version not in barred]
        if earlier:
            self.backed_out.add(self.runs)
            self.stack, self.rollbacks = self.stack[: earlier[-1] + 1], self.rollbacks + 1
        return bool(earlier)


def succeeds(action, *arguments, **options):
    try:
        return action(*arguments, **options)
    except inspkg.Refused:
        return None


class Plant(RuleBasedStateMachine):
    def __init__(self, root):
        super().__init__()
        os.chdir(root)
        for folder in ("work", "home"):
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}-start", folder)
        os.chdir("work")
        self.workspace = inspkg.Workspace.open()
        self.lines, self.revoked = {"near": Line(), "far": Line()}, set()
        self.post, self.orders, self.moments = [], 0, []
        self.heard = Line()  # what the registry knows of `far`, when its receipts have no gap

    @rule(version=versions, again=st.booleans())
    def apply_nearby(self, version, again):
        done = succeeds(
            inspkg.apply, self.workspace, f"cap@{version}", "near", again=again, reason="x1"
        )
        assert bool(done) == self.lines["near"].apply(version, again)

    @rule(version=versions, again=st.booleans(), at_once=st.booleans())
    def order_from_afar(self, version, again, at_once):
        self.orders += 1
        options = {"again": again, "reason": "x1", "output": f"{self.orders}.delivery"}
        file = succeeds(inspkg.apply, self.workspace, f"cap@{version}", "far", **options)
        assert bool(file) == (
            version not in self.revoked and (again or version not in self.heard.backed_out)
        )
        if file:
            self.post.append(
                (file, version, again, self.orders, self.heard.rollbacks, set(self.revoked))
            )
            if at_once:
                self.deliver(-1)

    @precondition(lambda self: self.post)
    @rule(which=st.integers(0, 9))
    def deliver(self, which):
        """Any order, late or for a second time."""
        file, version, again, counter, rollbacks, revoked = self.post[which % len(self.post)]
        line = self.lines["far"]
        line.revoked |= revoked
        fresh, line.counter = counter > line.counter, max(counter, line.counter)
        expected = fresh and rollbacks == line.rollbacks and line.apply(version, again)
        assert bool(succeeds(offline.install_delivery, file, Path("far"))) == expected

    @rule(site=sites)
    def roll_back(self, site):
        assert (
            bool(succeeds(inspkg.rollback_station, site, reason="x1"))
            == self.lines[site].roll_back()
        )

    @precondition(lambda self: len(self.revoked) < 2)
    @rule(version=versions, carried=st.booleans())
    def revoke(self, version, carried):
        done = succeeds(inspkg.revoke, self.workspace, f"cap@{version}", reason="x1")
        assert bool(done) == (version not in self.revoked)
        self.revoked.add(version)
        self.lines["near"].revoked.add(version)
        if carried and done:
            offline.install_delivery(write_updates(self.workspace, "far"), Path("far"))
            self.lines["far"].revoked |= self.revoked

    @rule(shuffler=st.randoms(use_true_random=False))
    def bring_receipts(self, shuffler):
        """One by one, in any order, with all that came before once more."""
        files = sorted(Path("far/journal").glob("*.json"))
        for file in shuffler.sample(files, len(files)) if shuffler else files[::-1]:
            import_receipts(self.workspace, [file])
        far = self.lines["far"]
        self.heard = Line(list(far.stack), set(far.backed_out), rollbacks=far.rollbacks)

    @invariant()
    def stations_and_registry_agree_with_the_model(self):
        truth = {site: line.runs for site, line in self.lines.items() if line.runs}
        assert {site: active(site)["cap"] for site in self.lines if active(site)} == truth
        known = {"near": truth.get("near"), "far": self.heard.runs}
        rows = inspkg.status(self.workspace).rows
        assert {(r.site, r.version, r.revoked) for r in rows} == {
            (site, version, version in self.revoked) for site, version in known.items() if version
        }
        self.moments.append((datetime.now(UTC), truth))

    def teardown(self):
        self.bring_receipts(None)
        windows = [(v, w) for v in VERSIONS for w in inspkg.where(self.workspace, f"cap@{v}")[1]]
        for at, truth in self.moments:
            assert {r.site: r.version for r in inspkg.status(self.workspace, at=at).rows} == truth
            inside = [(v, w) for v, w in windows if w.start <= at and (w.end is None or at < w.end)]
            assert {(w.site, v) for v, w in inside if w.certain} <= truth.items()
            assert {(w.site, v) for v, w in inside} >= truth.items()
        assert audit(self.workspace).problems == []


@pytest.mark.usefixtures("prepared")
def test_what_each_site_ran_when(tmp_path):
    for version in VERSIONS:
        release(0.5 + version / 100, apply=False)
    does("site add near --dir near")
    enroll_offline("far", "far")
    for folder in ("work", "home"):
        shutil.copytree(tmp_path / folder, tmp_path / f"{folder}-start")
    few = settings(
        max_examples=int(os.environ.get("INSPKG_TEST_STORIES", 2)), stateful_step_count=25
    )
    run_state_machine_as_test(lambda: Plant(tmp_path), settings=few)
