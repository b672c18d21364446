"""The words that factories use for good and defective."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inspkg_gates.errors import AmbiguousWord, UnknownWord
from inspkg_gates.tables.table import folded
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Label
from inspkg_packager.recipe.thresholds import Decision

_GOOD = (
    "good",
    "ok",
    "pass",
    "passed",
    "normal",
    "io",
    "양품",
    "정상",
    "합격",
    "良品",
    "正常",
    "合格",
)
_DEFECTIVE = (
    *("defective", "defect", "ng", "nok", "nio", "fail", "failed", "bad", "reject", "abnormal"),
    *("anomalous", "anomaly", "불량", "불합격", "不良", "不良品", "異常", "不合格"),
)
# Either word of a pair means good in some factories and defective in others.
_PAIRS = (("0", "1"), ("0.0", "1.0"), ("false", "true"), ("no", "yes"), ("n", "y"))
_OPPOSITE = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
_WORD = re.compile(r"[^\W\d_\u2e80-\uffff]+|[\u2e80-\uffff]+")  # the second is for Asian scripts
_NO_DEFECT = re.compile(
    r"(^| )(no|non|not|without) ?(defect|fault|error|ng$|bad|anomal)|(defect|fault|error) ?free"
)


class Vocabulary:
    """The usual words for good and defective, together with the user's own words."""

    def __init__(self, good: Iterable[str] = (), defective: Iterable[str] = ()) -> None:
        self._labels: dict[str, Label] = {}
        own_good = _with_opposites(good, defective)
        own_defective = _with_opposites(defective, good)
        if both := own_good & own_defective:
            raise BadInput(f"{min(both)!r} cannot mean both good and defective.")
        self._add(_GOOD, "good")
        self._add(_DEFECTIVE, "defective")
        self._add(own_good, "good")  # The user's words replace the usual meaning.
        self._add(own_defective, "defective")

    def _add(self, words: Iterable[str], label: Label) -> None:
        self._labels |= dict.fromkeys(words, label)

    def find(self, word: str) -> Label | None:
        """Return the label that a word means, or None if the word is not known."""
        word = folded(word)
        if word in self._labels or not word.replace(".", "").isalpha():
            return self._labels.get(word)
        return self._labels.get(word.replace(".", ""))  # as in n.i.O.

    def may_mean_good(self, name: str) -> bool:
        """Return whether an unknown name hints at good, as good_old and no_defect do."""
        own = words_in(name)
        if any(self.find(word) == "good" for word in own) or _NO_DEFECT.search(" ".join(own)):
            return True
        # Korean, Japanese and Chinese join their words.
        rest = folded(name)
        for word in sorted(_DEFECTIVE, key=len, reverse=True):
            rest = rest if word.isascii() else rest.replace(word, " ")
        return any(word in rest for word in _GOOD if not word.isascii())

    def label(self, word: str, place: str, what: str = "label") -> Label:
        """Return the label that a word means. `place` and `what` are used in the error."""
        if label := self.find(word):
            return label
        if not word:
            raise BadInput(f"{place}: the {what} is blank.")
        if folded(word) in _OPPOSITE:
            raise AmbiguousWord(place, what, word)
        raise UnknownWord(place, what, word)

    def decision(self, word: str, place: str) -> Decision:
        """Return the decision that a word means."""
        if folded(word) in ("review", "error"):
            return Decision(folded(word).upper())
        return implied_decision(self.label(word, place, "decision"))


@dataclass(frozen=True)
class TableOptions:
    """What a user can say about a table or folder that is not clear by itself."""

    good: Sequence[str] = ()
    defective: Sequence[str] = ()
    encoding: str | None = None

    @property
    def words(self) -> Vocabulary:
        """Return the vocabulary, including the words in these options."""
        return Vocabulary(self.good, self.defective)


PLAIN = TableOptions()


def words_in(name: str) -> list[str]:
    """Return the words in a name such as good_old, GoodOld or OK品, in lower case."""
    return _WORD.findall(folded(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)))


def implied_decision(label: Label) -> Decision:
    """Return the correct decision for a label: OK for good, and NG for defective."""
    return Decision.OK if label == "good" else Decision.NG


def _with_opposites(words: Iterable[str], others: Iterable[str]) -> set[str]:
    """Add the opposites of the other label's words: if 1 is defective, then 0 is good."""
    opposites = {_OPPOSITE[folded(word)] for word in others if folded(word) in _OPPOSITE}
    return {folded(word) for word in words} | opposites
