"""An error about a workspace, a site or a person names no command, but the terminal adds one."""

import re

import pytest

from plant import (
    SITE,
    ask,
    says,
    write_inspection,
)

pytestmark = pytest.mark.backends()


@pytest.mark.parametrize(
    ("line", "code", "kind", "command"),
    [
        ("init --name admin", 1, "RegistryExists", "inspkg history"),
        ("status --registry nowhere", 2, "RegistryNotFound", "inspkg init"),
        ("gate other", 2, "RecipeNotFound", "inspkg new other --model FILE"),
        ("gate lid", 1, "NoGoldenSet", "inspkg golden set lid"),
        ("show lid@1", 2, "NeverExported", "inspkg export lid"),
        (f"site add {SITE} --dir fresh --reason x1", 1, "SiteExists", f"site remove {SITE}"),
        (
            "people add admin --key own.pem --reason x1",
            1,
            "PersonAlreadyEnrolled",
            "people replace",
        ),
        ("people add kim --key own.pem --reason x1", 1, "KeyAlreadyEnrolled", "inspkg key new"),
    ],
)
def test_the_terminal_adds_the_command(running, line, code, kind, command):
    write_inspection("lid")
    says("key show -o own.pem")
    refusal = ask(line, code=code)
    neutral, hint = refusal["next_step"].split("\n")
    assert refusal["type"] == kind
    assert command in hint
    assert not re.search(r"inspkg \w|--\w", f"{refusal['error']} {neutral}".replace(".inspkg", ""))
