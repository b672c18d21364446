"""Random stories of two sites, one of them with no network, against a model of plain lists."""

import os
import shutil
from copy import deepcopy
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
from inspkg.admin.audit import audit
from inspkg.deploy.links import write_updates
from inspkg.fleet.carried_receipts import import_receipts
from inspkg.fleet.sync import sync_station
from inspkg.line.operating import offline
from inspkg_packager.base.disk import remove_folder
from plant import active, does, enroll_offline, prepare, release

PACKAGES = [*(f"cap@{version}" for version in range(1, 5)), "lid@1", "lid@2"]
packages, sites = st.sampled_from(PACKAGES), st.sampled_from(["near", "far"])
modes = st.sampled_from([{}, {"changeover": "replace"}, {"standby": True}])


def product_of(package):
    return package.partition("@")[0]


@dataclass
class Line:
    product: str | None = None
    stacks: dict = field(default_factory=lambda: {"cap": [], "lid": []})
    standby: dict = field(default_factory=dict)
    rolled_back: set = field(default_factory=set)
    revoked: set = field(default_factory=set)  # as far as the station knows
    rollbacks: int = 0
    changeovers: int = 0
    counter: int = 0

    @property
    def runs(self):
        return self.stacks[self.product][-1] if self.product else None

    def admits(self, package, again, mode):
        fits = bool(mode) or self.product in (None, product_of(package))
        return fits and (again or package not in self.rolled_back)

    def apply(self, package, again, mode):
        if package in self.revoked or not self.admits(package, again, mode):
            return False
        self.rolled_back.discard(package)
        if "standby" in mode:
            self.standby[product_of(package)] = package
        else:
            self.start(package)
        return True

    def start(self, package):
        self.product = product_of(package)
        self.standby.pop(self.product, None)
        if self.stacks[self.product][-1:] != [package]:
            self.stacks[self.product].append(package)

    def go_back(self, product, blocked):
        stack = self.stacks[product]
        usable = [at for at, package in enumerate(stack) if package not in blocked]
        if usable:
            del stack[usable[-1] + 1 :]
            self.start(stack[-1])
        return bool(usable)

    def roll_back(self):
        left = self.runs
        if not left or not self.go_back(self.product, self.rolled_back | self.revoked | {left}):
            return False
        self.rolled_back.add(left)
        self.rollbacks += 1
        return True

    def change_over(self, product):
        blocked = self.rolled_back | self.revoked
        if self.standby.get(product) not in (None, *blocked):
            self.start(self.standby[product])
        elif product == self.product:
            self.start(self.runs)
        elif not self.go_back(product, blocked):
            return False
        self.changeovers += 1
        return True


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
            remove_folder(Path(folder))
            shutil.copytree(f"{folder}-start", folder)
        os.chdir("work")
        self.workspace = inspkg.Workspace.open()
        self.lines, self.revoked = {"near": Line(), "far": Line()}, set()
        self.post, self.orders, self.moments = [], 0, []
        self.reported = Line()  # what the registry knows of `far`, when its receipts have no gap

    @rule(package=packages, again=st.booleans(), mode=modes)
    def apply_nearby(self, package, again, mode):
        options = {"again": again, "reason": "x1", **mode}
        done = succeeds(inspkg.apply, self.workspace, package, "near", **options)
        assert bool(done) == self.lines["near"].apply(package, again, mode)

    @rule(package=packages, again=st.booleans(), mode=modes, at_once=st.booleans())
    def order_from_afar(self, package, again, mode, at_once):
        self.orders += 1
        options = {"again": again, "reason": "x1", "output": f"{self.orders}.delivery", **mode}
        file = succeeds(inspkg.apply, self.workspace, package, "far", **options)
        assert bool(file) == (
            package not in self.revoked and self.reported.admits(package, again, mode)
        )
        if file:
            order = (package, again, mode)
            self.post.append((file, order, self.orders, self.reported, set(self.revoked)))
            if at_once:
                self.deliver(-1)

    @precondition(lambda self: self.post)
    @rule(which=st.integers(0, 9))
    def deliver(self, which):
        """Any order, late or for a second time."""
        file, order, counter, reported, revoked = self.post[which % len(self.post)]
        line = self.lines["far"]
        line.revoked |= revoked
        fresh, line.counter = counter > line.counter, max(counter, line.counter)
        undoes_a_changeover = "changeover" in order[2] and reported.changeovers != line.changeovers
        is_current = fresh and reported.rollbacks == line.rollbacks and not undoes_a_changeover
        expected = is_current and line.apply(*order)
        assert bool(succeeds(offline.install_delivery, file, Path("far"))) == expected

    @rule(site=sites, product=st.sampled_from(["cap", "lid"]))
    def change_over(self, site, product):
        done = succeeds(inspkg.changeover_station, site, product, reason="x1")
        assert bool(done) == self.lines[site].change_over(product)

    @rule(site=sites)
    def roll_back(self, site):
        assert (
            bool(succeeds(inspkg.rollback_station, site, reason="x1"))
            == self.lines[site].roll_back()
        )

    @precondition(lambda self: len(self.revoked) < 2)
    @rule(package=packages, carried=st.booleans())
    def revoke(self, package, carried):
        done = succeeds(inspkg.revoke, self.workspace, package, reason="x1")
        assert bool(done) == (package not in self.revoked)
        self.revoked.add(package)
        self.lines["near"].revoked.add(package)
        if carried and done:
            offline.install_delivery(write_updates(self.workspace, "far"), Path("far"))
            self.lines["far"].revoked |= self.revoked

    @rule(shuffler=st.randoms(use_true_random=False))
    def bring_receipts(self, shuffler):
        """One by one, in any order, with all that came before once more."""
        files = sorted(Path("far/journal").glob("*.json"))
        for file in shuffler.sample(files, len(files)) if shuffler else files[::-1]:
            import_receipts(self.workspace, [file])
        self.reported = deepcopy(self.lines["far"])

    @invariant()
    def stations_and_registry_agree_with_the_model(self):
        truth = {site: line.runs for site, line in self.lines.items() if line.runs}
        assert {site: f"{n}@{v}" for site in self.lines for n, v in active(site).items()} == truth
        known = {"near": truth.get("near"), "far": self.reported.runs}
        rows = inspkg.status(self.workspace).rows
        assert {(r.site, f"{r.inspection}@{r.version}", r.revoked) for r in rows} == {
            (site, package, package in self.revoked) for site, package in known.items() if package
        }
        self.moments.append((datetime.now(UTC), truth))

    def teardown(self):
        self.bring_receipts(None)
        windows = [(v, w) for v in PACKAGES for w in inspkg.where(self.workspace, v)[1]]
        for at, truth in self.moments:
            rows = inspkg.status(self.workspace, at=at).rows
            assert {row.site: f"{row.inspection}@{row.version}" for row in rows} == truth
            inside = [(v, w) for v, w in windows if w.start <= at and (w.end is None or at < w.end)]
            assert {(w.site, v) for v, w in inside if w.certain} <= truth.items()
            assert {(w.site, v) for v, w in inside} >= truth.items()
        assert audit(self.workspace, sync_station).problems == []


@pytest.mark.usefixtures("prepared")
@pytest.mark.long
def test_what_each_site_ran_when(tmp_path):
    prepare("lid")
    for number, package in enumerate(PACKAGES):
        release(0.49 + number / 100, product_of(package), apply=False)
    does("site add near --dir near")
    enroll_offline("far", "far")
    for folder in ("work", "home"):
        shutil.copytree(tmp_path / folder, tmp_path / f"{folder}-start")
    few = settings(
        max_examples=int(os.environ.get("INSPKG_TEST_STORIES", 3)), stateful_step_count=40
    )
    run_state_machine_as_test(lambda: Plant(tmp_path), settings=few)
