"""The manual's examples run as written, and what it names exists."""

import ast
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pytest
import time_machine

from inspkg.demo.workshop import build
from inspkg_packager.recipe.file import read_recipe
from plant import SITE, active, ask, does, says

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCES = ("inspkg", "gates", "packager", "registry")


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def examples(page, language="sh"):
    return re.findall(f"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def commands(page):
    return [line.strip() for line in "".join(examples(page)).strip().splitlines() if line.strip()]


def run(line, **options):
    code = 1 if "# refused" in line else 0
    return says("", *shlex.split(line, comments=True)[1:], code=code, **options)


def follow_the_engineers_guide(until=None):
    build(Path(), reject=0.5)
    filled_in = Path("cap-top.toml").rename("filled-in")
    for line in commands("guides/engineer.md"):
        if until and line.startswith(until):
            return
        if line.startswith("inspkg feedback add"):
            book = openpyxl.load_workbook("feedback.xlsx")
            column = [cell.value for cell in book.active[1]].index("verdict") + 1
            book.active.cell(2, column, "good")
            book.save("feedback.xlsx")
        run(line)
        if line.startswith("inspkg new"):
            filled_in.replace("cap-top.toml")


def test_the_engineers_guide():
    follow_the_engineers_guide()
    assert active() == {"cap-top": 1}


def test_the_guides_of_the_administrator_and_the_auditor(tmp_path):
    follow_the_engineers_guide(until="inspkg rollback")
    quality = tmp_path / "quality"
    for line in commands("guides/administrator.md"):
        run(line, home=quality if "key show" in line else None)
    says("key show -o first-admin.pem")
    for line in commands("guides/auditor.md"):
        run(line, home=quality)
    assert ask("show cap-top@2")["standing"]["approvals"][0]["name"] == "Quality Manager"


def test_the_python_and_measuring_examples(capsys):
    follow_the_engineers_guide(until="inspkg threshold set cap-top --from")
    for line in commands("reference/measuring.md"):
        run(line)
    for example in examples("reference/python-api.md", "python"):
        exec(example, {})
    assert "eject NG" in capsys.readouterr().out
    assert active() == {"cap-top": 3}


def test_the_monitoring_and_rollout_examples():
    follow_the_engineers_guide(until="inspkg threshold set cap-top reject=0.6")
    for day in ("2026-03-01", "2026-03-02", "2026-03-14"):
        with time_machine.travel(f"{day} 12:00 +00:00"):
            says("run --station station golden --log logs")
    today = f"{datetime.now(UTC).astimezone():%F}"
    for line in commands("reference/monitoring.md"):
        run(line.replace("--on 2026-03-14", f"--on {today}"))

    for site in ("ulsan/line1/cam1", "ulsan/line9/cam1", "gumi/line1/cam1"):
        does(f"site add {site} --dir {site}")
    does("rollout cap-top@1 --site *")
    for _ in range(2):
        does("export cap-top")
    for line in commands("reference/fleet.md"):
        run(line)
    assert [item["kind"] for item in ask("history")].count("rollback") == 3


def test_the_readme_shows_a_real_refusal():
    follow_the_engineers_guide(until="inspkg gate")
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command, *shown = re.search(r"```text\n\$ (.*?)```", readme, re.DOTALL)[1].splitlines()
    assert "\n".join(shown) in run(f"{command} # refused")


def test_the_operators_card(updated):
    for example in examples("guides/operator-card.md", "bat"):
        line = example.replace("C:\\inspkg\\cam1", "station").replace(" lid ", " cap ")
        is_switch = "rollback" in line or "changeover" in line
        assert SITE in run(line + (" --reason test" if is_switch else ""))
    assert active() == {"cap": 1}


def test_the_recipe_example():
    Path("cell.toml").write_text("\n".join(examples("reference/recipe.md", "toml")))
    assert read_recipe(Path("cell.toml")).recipe.part.views == ("top", "side")


def test_troubleshooting_names_real_error_types():
    source = "".join(p.read_text("utf-8") for top in SOURCES for p in (ROOT / top).rglob("*.py"))
    types = re.findall(r"^\| [^|]+ \| `([A-Z]\w+)` \|", text_of("troubleshooting.md"), re.MULTILINE)
    assert len(types) > 20
    assert [name for name in types if f"class {name}(" not in source] == []


def test_the_architecture_page_names_real_files_and_functions():
    named = re.findall(r"`([\w/]+/\w+\.py)`(?:: `(\w+)`)?", text_of("architecture.md"))
    assert len(named) > 20
    for file, function in named:
        nodes = ast.walk(ast.parse((ROOT / file).read_text(encoding="utf-8")))
        assert function in ["", *(n.name for n in nodes if isinstance(n, ast.FunctionDef))], file


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
