"""The commands serve and console."""

import logging
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from inspkg.actions.app import create_console
from inspkg.admin.viewers import new_token
from inspkg.cli import options, output
from inspkg.cli.base import Command, log_with_times
from inspkg.cli.registry import open_workspace
from inspkg.server.app import create_app
from inspkg.web import listening
from inspkg_packager.protocol.network import LOOPBACK, check_listening


@click.command(cls=Command)
@options.port(8443)
@options.listening
@click.option("--allow-http", is_flag=True, help="Let other computers connect without TLS.")
def serve(host: str, port: int, cert: Path | None, cert_key: Path | None, allow_http: bool) -> None:
    """Run the server for agents and the console.

    The server needs no signing key. Several servers can share one database.

    \b
    Example:
      inspkg serve --host 0.0.0.0 --cert server.pem --cert-key server-key.pem
    """
    tls = options.certificate(cert, cert_key)
    check_listening(host, has_tls=bool(tls), allow_http=allow_http)

    def ready(url: str) -> None:
        output.result({"url": url, "registry": workspace.id})
        output.say(f"Serving {workspace.address} at {url}", "green")
        if not workspace.snapshot.viewers:
            output.say("The console needs a token. An admin creates one: inspkg viewer add NAME")

    workspace = open_workspace()
    log_with_times(logging.WARNING)
    with suppress(KeyboardInterrupt):
        listening.serve(create_app(workspace), host, port, tls, ready)


@click.command(cls=Command)
@options.port(0)
@click.option("--open", "opens_page", is_flag=True, help="Open the link in a browser.")
def console(port: int, opens_page: bool) -> None:
    """Show the registry in a browser on this computer, and sign there with your own key.

    \b
    Example:
      inspkg console
    """
    token = new_token()

    def ready(url: str) -> None:
        link = f"{url}/sign-in?token={token}"
        output.result({"url": link})
        output.say(f"Open {link}", "green")
        output.say("The link works only on this computer, until you press Ctrl+C.")
        output.say("Only the first browser that opens it can sign with your key.")
        if opens_page:
            webbrowser.open(link)

    with suppress(KeyboardInterrupt):
        listening.serve(create_console(open_workspace(), token), LOOPBACK, port, None, ready)
