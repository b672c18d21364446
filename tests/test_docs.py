"""The manual's examples run as written."""

import re
import shlex
from pathlib import Path

import pytest

from inspkg.demo.workshop import build
from inspkg_packager.recipe_file import read_recipe
from plant import active, says

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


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
