"""The manual's examples run as written."""

import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pytest
import time_machine

from inspkg.demo.workshop import build
from inspkg_packager.recipe.file import read_recipe
from plant import active, ask, does, enroll, says

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def run_lines(text, **options):
    for words in filter(None, (shlex.split(line, comments=True) for line in text.splitlines())):
        says("", *words[1:], **options)


def test_the_walkthrough_and_then_the_other_examples(capsys):
    build(Path(), reject=0.5)
    filled_in = Path("cap-top.toml").rename("filled-in")
    for line in "".join(
        examples("walkthrough.md", "sh") + examples("measuring.md", "sh")
    ).splitlines():
        says("", *shlex.split(line, comments=True)[1:], code=int("exits 1" in line))
        if line.startswith("inspkg new"):
            filled_in.replace("cap-top.toml")
    assert active() == {"cap-top": 1}
    for example in examples("python-api.md", "python"):
        exec(example, {})
    assert "eject NG" in capsys.readouterr().out
    assert active() == {"cap-top": 3}


def test_the_examples_of_watching_and_rolling_out():
    """Each runs as written, on a line that the walk-through's first five steps have set up."""
    build(Path(), reject=0.5)
    for line in examples("walkthrough.md", "sh")[0:5]:
        run_lines(line.replace("inspkg new", "# inspkg new"))
    for day in ("2026-03-01", "2026-03-02", "2026-03-14"):
        with time_machine.travel(f"{day} 12:00 +00:00"):
            says("run --station station golden --log logs")
    for example in examples("line.md", "sh")[:-1]:
        run_lines(example)
    run_lines(
        examples("line.md", "sh")[-1].replace("2026-03-14", f"{datetime.now(UTC).astimezone():%F}")
    )
    listing, adding = examples("feedback.md", "sh")[0].splitlines()
    run_lines(listing)
    book = openpyxl.load_workbook("feedback.xlsx")
    book.active.cell(2, [cell.value for cell in book.active[1]].index("verdict") + 1, "defective")
    book.save("feedback.xlsx")
    run_lines(adding)

    for site in ("ulsan/line1/cam1", "ulsan/line9/cam1", "gumi/line1/cam1"):
        does(f"site add {site} --dir {site}")
    does("rollout cap-top@1 --site *")
    for _ in range(2):
        does("export cap-top")
    for example in examples("fleet.md", "sh")[2:]:
        run_lines(example)
    assert [h["kind"] for h in ask("history")].count("rollback") == 3
    policy, approval = examples("trust.md", "sh")[0].splitlines()
    run_lines(policy)
    run_lines(approval, home=enroll("quality"))
    says("key show -o first-admin.pem")
    run_lines(examples("trust.md", "sh")[1])


def test_the_recipe_example():
    Path("cell.toml").write_text("\n".join(examples("recipe.md", "toml")))
    assert read_recipe(Path("cell.toml")).recipe.part.views == ("top", "side")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
