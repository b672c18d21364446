"""Small values that name a package or a ledger entry."""

from inspkg_packager.base.documents import Document, Sha256


class Head(Document, frozen=True):
    """The newest ledger entry that someone has seen. Kept elsewhere, it shows a cut-off tail."""

    number: int
    hash: Sha256


class Release(Document, frozen=True):
    """Names one package, packed or unpacked."""

    inspection: str
    version: int
    sha256: Sha256  # of the whole file
    seal: Sha256  # of its model.sig, which covers every other file
    behavior: Sha256  # of its model, pipeline and thresholds: equal for packages that decide alike

    def __str__(self) -> str:
        return f"{self.inspection}@{self.version}"
