"""The names that other tools give to our columns. Golden tables, results and logs share them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from inspkg_gates.tables.table import Table, column_name
from inspkg_packager.base.errors import BadInput

_OTHER_NAMES = {
    "image": ("file", "filename", "file_name", "image_path"),
    "label": ("gt_label", "true_label", "ground_truth"),
    "decision": ("result", "verdict", "judgment", "judgement", "pred_label", "predicted_label"),
    "score": ("anomaly_score", "pred_score"),
    "part": ("part_id",),
    "defect": ("defect_type",),
    "mask": ("mask_path",),
    "time": ("timestamp", "datetime", "date_time"),
}
# A column with one of these words probably has a model's results.
_TELLING_WORDS = {
    "score": {"score", "confidence", "probability"},
    "decision": {"decision", "prediction", "predicted", "pred"},
}


@dataclass(frozen=True)
class ColumnNames:
    """Maps the column names in a file to the names that inspkg uses."""

    known: Collection[str] = ()  # our columns that may also have another tool's name
    # The user's choice for one of our columns: its name in the file, or "" to leave it out.
    chosen: Mapping[str, str] = field(default_factory=dict)

    def of(self, cells: Sequence[str]) -> list[str]:
        """Return the column names that a row would give as a header. "" is an unused column."""
        names = [column_name(cell) for cell in cells]
        renamed: dict[str, str] = {}
        for ours in self.known:
            others = _OTHER_NAMES.get(ours, ())
            theirs = self.chosen.get(ours)
            if theirs == "" or (theirs and column_name(theirs) in names):
                renamed |= dict.fromkeys((ours, *others), "")
            elif ours in names and ours != "label":  # Beside gt_label, label may be a prediction.
                renamed |= dict.fromkeys(others, "")
            else:
                renamed |= dict.fromkeys(others, ours)
        renamed |= {column_name(theirs): ours for ours, theirs in self.chosen.items() if theirs}
        return [renamed.get(name, name) for name in names]


AS_WRITTEN = ColumnNames()


def check_spelling(table: Table, others: Sequence[str], known: Sequence[str]) -> None:
    """Refuse a column such as `scores`, which would not be used for what it contains."""
    absent = [name for name in known if name not in table.columns]
    for column in others:
        if meant := get_close_matches(column, absent, n=1, cutoff=0.85):
            raise _not_used(table, column, meant[0])


def groups_in(table: Table, known: Collection[str]) -> list[str]:
    """Return the columns that divide a table into groups. Results of a model are never a group."""
    groups = [column for column in table.columns if column not in known]
    check_spelling(table, groups, ("decision", "score", "part"))
    for column in groups:
        for ours, words in _TELLING_WORDS.items():
            if ours not in table.columns and words & set(column.split("_")):
                raise _not_used(table, column, ours)
    return groups


def _not_used(table: Table, column: str, meant: str) -> BadInput:
    return BadInput(
        f"{table.path} has a column {column!r}, which would not be used as the {meant}.",
        f"Rename the column to {meant}, or give it a clearly different name.",
    )
