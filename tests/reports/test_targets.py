"""Which paths a report or sheet may be written to."""

from pathlib import Path

from plant import says


def test_only_our_own_pages_are_overwritten(prepared):
    says("gate cap --report r.html")
    says("gate cap --report r.html")
    table = Path("golden.csv").read_bytes()
    assert "already exists" in says("history -o golden.csv", code=2)
    assert Path("golden.csv").read_bytes() == table
    assert "must end in" in says("history -o h.pdf", code=2)
