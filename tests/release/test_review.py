"""What a person is shown before they approve: in the terminal, the report and the console."""

import pytest

import agents
from inspkg import Workspace
from inspkg.release.review.comparison import review_of
from inspkg.reports.review import risk_summary
from inspkg.workspace.packages import open_package
from plant import (
    SITE,
    append,
    ask,
    does,
    edit,
    enroll,
    overwrite_stored,
    release,
    save_gray,
    says,
    second_product,
)

ELSEWHERE = "ulsan/line3/cam1"


def export_an_escape(site=""):
    does(f"threshold set cap reject=0.6 {site}")
    says("gate cap", code=1)
    does(f"golden accept cap d140.png {site}", why="Only a stain")
    does("export cap --report exported.html")


def review(package):
    workspace = Workspace.open()
    return review_of(workspace, open_package(workspace, package))


def changes(comparison):
    return [(each.outcome.image, each.kind, each.before) for each in comparison.decisions]


def test_every_view_leads_with_the_new_escape_and_who_accepted_it(running, open_page, new_page):
    export_an_escape()
    does("export cap")
    says("show cap@3 --report shown.html")
    approved = says("approve cap@3 --meaning checked", home=enroll("lee", "approver"))
    token = ask("viewer add screen", why="for the wall")["token"]
    texts = [says("show cap@3"), approved]
    for name in ("exported.html", "shown.html"):
        report = open_page(name)
        assert report.inner_text(".verdict") == "Gate passed, with 1 new escape"
        assert report.locator(".pictures image").count() == 2  # as a change, and as wrong
        texts.append(report.inner_text("body"))
    with agents.serving() as url:
        page = new_page(extra_http_headers={"Authorization": f"Bearer {token}"})
        page.goto(f"{url}/packages/{ask('show cap@3')['sha256']}")
        texts.append(page.inner_text("main"))
    for text in texts:
        start = text[: text.index("False rejects")]
        assert "Compared with cap@1, which 1 site runs now" in start
        assert "1 NEW ESCAPE: images/d140.png. admin accepted this on" in start
        assert "Only a stain" in start


def test_each_group_of_sites_is_compared_with_what_it_runs(running):
    does(f"site add {ELSEWHERE} --dir other")
    does(f"apply cap@1 --site {ELSEWHERE}")
    release(0.52)
    export_an_escape(f"--site {ELSEWHERE}")
    found = {
        (str(each.old.release), *each.sites): (each.new.thresholds["reject"], changes(each))
        for each in review("cap@3").comparisons
    }
    assert found == {
        ("cap@2", SITE): (0.52, []),
        ("cap@1", ELSEWHERE): (0.6, [("images/d140.png", "new escape", "NG")]),
    }


def test_the_escape_is_still_shown_when_the_sites_have_moved_on(running):
    export_an_escape()
    does(f"apply cap@2 --site {SITE}")
    assert len(review("cap@2").risks) == 1
    release(0.61)
    assert (len(review("cap@2").risks), len(review("cap@3").risks)) == (1, 0)


def test_changes_before_the_first_use_are_all_shown(prepared):
    export_an_escape()
    does("export cap")
    assert len(review("cap@1").risks) == len(review("cap@2").risks) == 1


def test_a_new_golden_set_cannot_hide_an_escape(running):
    edit("golden.csv", "d140.png,defective,NG", "d140.png,good,OK")
    edit("golden.csv", f"images/d160.png,defective,NG,{160 / 255}\n", "")
    save_gray("images/d120.png", 120)
    append("golden.csv", f"images/d120.png,defective,OK,{120 / 255}\n")
    does("golden set cap golden.csv --escapes 2", why="New samples")
    release(0.7, apply=False)
    (comparison,) = review("cap@2").comparisons
    assert changes(comparison) == [
        ("images/d120.png", "new escape", None),
        ("images/d140.png", "relabeled", "NG"),
    ]
    text = says("show cap@2")
    assert "1 REMOVED DEFECT: images/d160.png" in text
    assert text.count("admin replaced the golden set") == 4
    assert risk_summary(review("cap@2")) == "1 new escape, 1 relabeled defect, 1 removed defect"


def test_an_escape_is_attributed_to_the_last_person_who_allowed_it(running):
    kim = enroll("kim")
    for reject in (0.6, 0.5):
        does(f"threshold set cap reject={reject}")
        says("gate cap", code=1, home=kim)
        does("golden accept cap d140.png", home=kim)
    edit("golden.csv", "d140.png,defective,NG", "d140.png,defective,OK")
    does("golden set cap golden.csv --escapes 1", why="Gave it up")
    edit("golden.csv", "g110.png,good", "g110.png,defective")
    does("golden set cap golden.csv --drop 1", why="Found a pit", home=kim)
    release(0.6, apply=False)
    notes = {each.outcome.image: each.note for each in review("cap@2").comparisons[0].risks}
    assert notes["images/d140.png"].startswith("admin replaced the golden set")
    assert "one of 2 changes to the golden set, by admin, kim" in notes["images/g110.png"]


def test_a_site_that_runs_another_product_today_is_compared_first_if_it_has_the_risk(running):
    second_product("--replace")
    export_an_escape()
    does(f"site add {ELSEWHERE} --dir other")
    does(f"apply cap@2 --site {ELSEWHERE}")
    does("export cap")
    assert says("show cap@3").startswith("Compared with cap@1, which 1 site has for a changeover")


def test_a_damaged_running_package_is_not_taken_as_no_change(running):
    export_an_escape()
    overwrite_stored(ask("show cap@1")["sha256"], b"damaged")
    assert "cap@2 was NOT compared with cap@1" in says("show cap@2")
    assert risk_summary(review("cap@2")) == "1 new escape, 1 missing comparison"


@pytest.mark.parametrize(("command", "state"), [("revoke", "REVOKED"), ("decline", "DECLINED")])
def test_a_blocked_package_has_no_place_to_sign(exported, open_page, command, state):
    does(f"{command} cap@1", why="Passes cracks", home=enroll("kim"))
    assert says("show cap@1 --report r.html").startswith(f"cap@1 is {state}")
    page = open_page("r.html")
    assert page.inner_text(".verdict") == state
    assert "Passes cracks" in page.inner_text("header + .notice")
    assert page.locator(".sign, .pass").count() == 0
