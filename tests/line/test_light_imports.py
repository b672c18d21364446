"""The agent and the work with carried files load no NumPy and no SQL."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["inspkg.line.agent.polling", "inspkg.line.operating.offline"])
def test_it_imports_nothing_heavy(module):
    program = f"import sys, {module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "onnxruntime", "sqlalchemy"} & set(imported)
