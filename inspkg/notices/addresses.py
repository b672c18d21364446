"""Sends a message to one address, through Apprise. Only this module sees an address's text."""

import hashlib
import logging
import re
import warnings
from collections.abc import Iterable, Sequence

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from urllib3.exceptions import InsecureRequestWarning

from inspkg.notices.errors import BadAddress, SeveralRecipients
from inspkg.notices.notice import Message

_ANSWER_SECONDS = 15  # With Apprise's 4 seconds, a slow webhook would get a notice at every check.

# Apprise's own words can contain the address, so they only choose among these sentences.
_CAUSES = {
    r"error=(\d{3})\b": "The server answered with the HTTP status {0}.",
    r"Exception: \((53\d),": "The mail server did not accept the login (SMTP status {0}).",
    r"Exception: [^(]*\(([45]\d\d),": "The mail server refused it (SMTP status {0}).",
    r"Exception: .*CERTIFICATE_VERIFY_FAILED": "This PC does not trust the server's certificate.",
    r"Exception: .*(?:SSL|STARTTLS)": "An encrypted connection to the server was not possible.",
    r"Exception: .*refused": "The server refused the connection.",
    r"Exception: .*timed out": "The server did not answer in time.",
}
_UNKNOWN_CAUSE = "The server was not found, or did not accept the message."


class Address:
    """One place that gets notices: a mailbox, a chat channel or a webhook."""

    def __init__(self, url: str, position: int) -> None:
        # With no image, a chat message makes nobody's PC fetch an icon from the internet.
        asset = AppriseAsset(
            app_id="inspkg", app_desc="inspkg", image_url_mask="", image_url_logo=""
        )
        service = Apprise.instantiate(url, asset=asset)
        if service is None:
            raise BadAddress(position)
        if _recipients(service) > 1:
            raise SeveralRecipients(position)
        if service.overflow_mode == OverflowMode.UPSTREAM:  # A chat refuses a long message.
            service.overflow_mode = OverflowMode.SPLIT
        service.optional = False  # Otherwise Apprise would report a failure as a success.
        service.socket_read_timeout = max(service.socket_read_timeout, _ANSWER_SECONDS)
        self.name = f"address {position} ({service.service_name})"
        self._url = url
        self._apprise = Apprise(service, asset=asset)

    def fingerprint(self, registry: str) -> str:
        """Return a name for this address that may be stored.

        The hash is slow on purpose, so that nobody can use it to try many passwords.
        """
        secret = self._url.encode(errors="backslashreplace")
        return hashlib.scrypt(secret, salt=registry.encode(), n=2**14, r=8, p=1, dklen=16).hex()

    def send(self, message: Message) -> str | None:
        """Send a message. If it was not accepted, return why."""
        remarks: list[str] = []
        is_accepted = self._apprise.notify(
            title=message.title,
            body=message.body,
            body_format=NotifyFormat.TEXT,  # Apprise then escapes it for HTML and for each chat.
            notify_type=NotifyType.WARNING,
            log_callback=lambda entry, _service: remarks.append(entry.message),
            log_level=logging.DEBUG,
        )
        return None if is_accepted else _cause(remarks)


def read_addresses(urls: Iterable[str]) -> list[Address]:
    """Check Apprise URLs, and return their addresses. A URL that is given twice counts once."""
    _keep_addresses_out_of_logs()
    addresses: dict[str, Address] = {}
    for position, url in enumerate(urls, start=1):
        addresses.setdefault(url, Address(url, position))
    return list(addresses.values())


def _keep_addresses_out_of_logs() -> None:
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # It gives the causes at this level.
    warnings.simplefilter("ignore", InsecureRequestWarning)  # It names the host.


def _recipients(service: NotifyBase) -> int:
    copies = len(getattr(service, "cc", ())) + len(getattr(service, "bcc", ()))
    return len(service) // (1 + service.retry) + copies  # Apprise also counts each retry.


def _cause(remarks: Sequence[str]) -> str:
    failures = "\n".join(each for each in remarks if each.startswith(("Failed", "Socket")))
    for pattern, sentence in _CAUSES.items():
        if found := re.search(pattern, failures):
            return sentence.format(*found.groups())
    return _UNKNOWN_CAUSE
