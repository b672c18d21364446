"""The person on whose computer `inspkg console` runs. `inspkg serve` has no such person."""

from dataclasses import dataclass, field
from secrets import token_urlsafe

from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import RIGHTS, Right

_NO_KEY = (
    "This computer has no key of yours, so you can only read. Ask an admin to add you as a person."
)


@dataclass(frozen=True)
class SignerStatus:
    """What a page must know to offer the right actions. Each action checks the role again."""

    needs_passphrase: bool
    name: str | None = None
    role: str | None = None
    rights: tuple[Right, ...] = ()
    is_locked: bool = False  # The passphrase is needed even to learn whose key it is.
    why_not: str | None = None


@dataclass
class Signer:
    """Knows the person's public key, and the secret that their browser sends with each action.

    The secret is never in a cookie, because a browser sends its cookies to every port of this
    computer. Only the first browser that follows the console's link gets it.
    """

    key: str | None  # its id
    needs_passphrase: bool
    template_packages: tuple[str, ...]  # with the pages and forms that sign
    secret: str = field(default_factory=token_urlsafe, repr=False)
    is_secret_given: bool = False
    console_id: str = field(default_factory=token_urlsafe)  # The browser keeps the secret under it.

    def status(self, roster: Roster) -> SignerStatus:
        """Say what the person may do now."""
        if self.key is None:
            why_not = None if self.needs_passphrase else _NO_KEY
            return SignerStatus(self.needs_passphrase, is_locked=not why_not, why_not=why_not)
        try:
            person = roster.person(self.key, "apply")
        except Refused as error:
            return SignerStatus(self.needs_passphrase, why_not=error.cause)
        return SignerStatus(
            self.needs_passphrase, name=person.name, role=person.role, rights=RIGHTS[person.role]
        )
