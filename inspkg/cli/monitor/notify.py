"""The notify command."""

import logging
from contextlib import suppress
from pathlib import Path

import click

from inspkg.cli import output
from inspkg.cli.base import Command, exit_as, log_with_times, registry_option
from inspkg_packager.base.errors import BadInput, EnvironmentFailure, needing_extra
from inspkg_packager.base.text import counted, listing

_SECONDS_IN_A_DAY = 86_400


@click.command(cls=Command)
@click.argument("urls", metavar="[URL]...", nargs=-1, envvar="INSPKG_NOTIFY_URLS")
@click.option(
    "--addresses",
    "file",
    metavar="FILE",
    help="A file with one URL on each line. It keeps passwords off the command line.",
)
@click.option(
    "--interval",
    type=click.FloatRange(0.1, _SECONDS_IN_A_DAY),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="The time between two checks.",
)
@click.option("--once", is_flag=True, help="Check and send once, and exit. Use it in a scheduler.")
@click.option("--test", is_flag=True, help="Only send a test message to each address.")
def notify(
    urls: tuple[str, ...], file: str | None, interval: float, once: bool, test: bool
) -> None:
    """Tell people by mail, Teams, Slack or webhook what needs their attention.

    It reports a rollback, a site that has failed or has no contact, a drift alarm, a revoked
    package that runs, a package that waits for approval, and an overdue threshold.

    Each URL is an Apprise address. Other users of this PC can see a command line, so put an
    address with a secret in a file, or in the variable INSPKG_NOTIFY_URLS.

    \b
    Example:
      inspkg notify --addresses addresses.txt
    """
    with needing_extra("server", "Sending notices"):
        from inspkg.notices.addresses import read_addresses  # noqa: PLC0415 (an optional extra)
        from inspkg.notices.notifier import notifying, send_test  # noqa: PLC0415
    addresses = read_addresses([*urls, *(_urls_in(Path(file)) if file else ())])
    if not addresses:
        raise click.UsageError("Give a URL, or --addresses FILE, or set INSPKG_NOTIFY_URLS.")
    if test:
        done = send_test(addresses)
    elif once:
        with notifying(registry_option(), addresses) as notifier:
            done = notifier.run_once()
    else:
        with notifying(registry_option(), addresses) as notifier, suppress(KeyboardInterrupt):
            output.say(f"Notices go to {listing(address.name for address in addresses)}.")
            log_with_times(logging.INFO)
            notifier.run(interval)
        return

    output.result(done)
    for sent in done.sent:
        output.say(f"Sent to {sent.address}: {sent.title}")
    for problem in done.problems:
        output.note(problem)
    if done.waiting:
        output.say(f"The next run will try to send {counted(done.waiting, 'notice')} again.")
    if done.problems:
        exit_as(EnvironmentFailure)
    if not done.sent:
        output.say("There is nothing new to send.")


def _urls_in(file: Path) -> list[str]:
    """Read a file of addresses. An error does not name it, as it may be a misplaced address."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"The file of addresses cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput("The file of addresses is not UTF-8 text.", "Save it as UTF-8.") from None
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]
