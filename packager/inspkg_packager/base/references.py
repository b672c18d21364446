"""Small values that name a package or a ledger entry."""

from inspkg_packager.base.documents import Document, Sha256


class Head(Document, frozen=True):
    """The newest ledger entry that someone has seen.

    A copy outside the registry shows whether entries were removed from the end of the ledger.
    """

    number: int
    hash: Sha256


class Release(Document, frozen=True):
    """Names one package, packed or unpacked."""

    inspection: str
    version: int
    sha256: Sha256  # of the whole file
    seal: Sha256  # of its model.sig, which covers every other file
    behavior: Sha256  # of its model, pipeline and thresholds: equal if the decisions are equal

    def __str__(self) -> str:
        return f"{self.inspection}@{self.version}"
