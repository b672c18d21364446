"""A workspace notices a ledger that has lost entries, also between two of its own writes."""

import pytest

import inspkg
from inspkg.workspace.errors import LedgerCutOff
from plant import delete, sql

pytestmark = pytest.mark.backends()


@pytest.mark.parametrize("earlier_write_fails", [False, True])
def test_each_write_checks_the_ledger_again(prepared, earlier_write_fails):
    workspace = inspkg.Workspace.open()
    inspkg.set_thresholds(workspace, "cap", {"reject": 0.51}, reason="x1")
    if earlier_write_fails:
        with pytest.raises(KeyError), workspace.writing():
            raise KeyError
    sql(delete(f"number = {workspace.head.number}"))
    with pytest.raises(LedgerCutOff), workspace.writing():
        pass
