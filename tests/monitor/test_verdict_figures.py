"""Figures from operators' verdicts."""

import csv
from pathlib import Path

import numpy as np

from inspkg import Inspector
from plant import ask, does, failure, says

# By gray level. The part 220 gets no verdict.
VERDICTS = {120: "good", 121: "good", 122: "defective", 130: "good", 200: "defective"}


def test_each_figure_has_its_denominator(prepared):
    does("threshold set cap review=0.45")
    does("export cap")
    options = {"log": "logs", "save_frames": True}
    with Inspector.from_package("cap-1.inspkg", "key.pem", **options) as inspector:
        for level in (10, 20, 30, 40, *VERDICTS, 220):
            inspector.inspect(np.full((12, 16), level, np.uint8))
    says("feedback sheet cap logs -o sheet.csv")
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["verdict"] = VERDICTS.get(round(255 * float(row["line_score"])), "")

    def write(rows):
        with Path("sheet.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    write(rows)
    found = ask("feedback figures cap sheet.csv logs")
    review, rejected = (found["by_decision"][each] for each in ("REVIEW", "NG"))
    assert (review["good"]["count"], review["good"]["of"]) == (2, 3)
    assert (rejected["good"]["count"], rejected["good"]["of"], rejected["not_judged"]) == (1, 2, 1)
    assert (found["false_rejects"], found["most_false_rejects"], found["parts"]) == (1, 2, 10)
    assert "1 / 10" in says("feedback figures cap sheet.csv logs")
    assert failure("feedback figures cap sheet.csv logs --until 2001-01-01", code=2) == "BadInput"
    write([*rows, rows[0]])
    assert failure("feedback figures cap sheet.csv logs", code=2) == "BadInput"
