"""serve, console, agent and viewer."""

import logging
from contextlib import suppress
from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, CommandGroup, open_workspace
from inspkg_packager.base.errors import needing_server_extra
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.network import check_listening

_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)
_PORT = click.IntRange(0, 65535)


@click.command(cls=Command)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=_PORT, default=8443, show_default=True, help="0 for any that is free.")
@click.option("--cert", type=_PEM, metavar="PEM", help="The TLS certificate, with its chain.")
@click.option("--cert-key", type=_PEM, metavar="PEM", help="Its private key.")
@click.option("--allow-http", is_flag=True, help="Listen beyond this machine with no TLS.")
def serve(host: str, port: int, cert: Path | None, cert_key: Path | None, allow_http: bool) -> None:
    """Serve agents and the console. It needs no key, and several may share a database.

    \b
    Example:
      inspkg serve --host 0.0.0.0 --cert server.pem --cert-key server-key.pem
    """
    if bool(cert) != bool(cert_key):
        raise click.UsageError("--cert and --cert-key go together.")
    check_listening(host, has_tls=bool(cert), allow_http=allow_http)
    with needing_server_extra("The server"):
        from inspkg.server.app import create_app
        from inspkg.server.listening import serve
    workspace = open_workspace()

    def ready(url: str) -> None:
        output.result({"url": url, "registry": workspace.id})
        output.say(f"Serving {workspace.address} at {url}", "green")
        if not workspace.snapshot.viewers:
            output.say("For the console, an admin issues a token with: inspkg viewer add NAME")

    _log_with_times(logging.WARNING)
    with suppress(KeyboardInterrupt):
        serve(
            create_app(workspace),
            host,
            port,
            (cert, cert_key) if cert and cert_key else None,
            ready,
        )


@click.command(cls=Command)
@click.option("--port", type=_PORT, default=0, help="Default: any that is free.")
def console(port: int) -> None:
    """Show the registry in a browser on this machine.

    \b
    Example:
      inspkg console
    """
    from inspkg.admin.viewers import new_token

    with needing_server_extra("The console"):
        from inspkg.server.app import create_app
        from inspkg.server.listening import serve
    token = new_token()

    def ready(url: str) -> None:
        output.result({"url": f"{url}/sign-in?token={token}"})
        output.say(f"Open {url}/sign-in?token={token}", "green")
        output.say("The link works on this machine, until you press Ctrl+C.")

    with suppress(KeyboardInterrupt):
        serve(create_app(open_workspace(), token), "127.0.0.1", port, None, ready)


@click.command(cls=Command)
@click.option("--station", type=options.PATH, required=True, metavar="DIR", help="Its folder.")
@click.option("--server", required=True, metavar="URL", help="Where `inspkg serve` listens.")
@click.option("--invitation", type=options.PATH, metavar="FILE", help="From `site add --agent`.")
@click.option("--ca", type=_PEM, metavar="PEM", help="Trust this issuer, in place of the system's.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 86_400),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="Between polls.",
)
@click.option(
    "--logs", type=options.PATH, metavar="DIR", help="Result logs. Default: logs in its folder."
)
@click.option("--once", is_flag=True, help="Catch up and exit, for a scheduler.")
@click.option("--allow-http", is_flag=True, help="Reach another machine with no TLS.")
def agent(
    station: Path,
    server: str,
    invitation: Path | None,
    ca: Path | None,
    interval: float,
    logs: Path | None,
    once: bool,
    allow_http: bool,
) -> None:
    """At a line PC: fetch and carry out orders, and send receipts.

    \b
    Example:
      inspkg agent --station C:/inspkg/cam1 --server https://inspkg.example.com:8443
    """
    from inspkg.line.agent.client import Client
    from inspkg.line.agent.polling import Agent

    client = Client(server, ca=ca, allow_http=allow_http)
    running = Agent(station.absolute(), client, interval, invitation, logs)
    state = running.station.state
    _log_with_times(logging.INFO)
    output.say(f"{state.site}, key {state.station[:12]}, of registry {state.registry[:16]}.")
    with running.alone(), suppress(KeyboardInterrupt):
        running.run_once() if once else running.run()
    releases = running.station.state.releases
    output.result({"site": state.site, "active": [*map(str, releases)]})
    output.say(f"It runs {listing(releases) or 'nothing'}.")


@click.group(cls=CommandGroup)
def viewer() -> None:
    """Issue or withdraw a token for the console."""


@viewer.command("add")
@click.argument("name")
@options.reason
def add_viewer(name: str, reason: str) -> None:
    """Issue a token to a person or a screen. It reads everything, and changes nothing.

    \b
    Example:
      inspkg viewer add "Hall 2 wall screen" --reason "Asked for by the plant manager"
    """
    from inspkg.admin.viewers import add_viewer

    token = add_viewer(open_workspace(), name, reason=reason)
    output.result({"name": name, "token": token})
    output.say(f"The token of {name}, which cannot be shown again:", "green")
    output.say(token)


@viewer.command("remove")
@click.argument("name")
@options.reason
def remove_viewer(name: str, reason: str) -> None:
    """Withdraw a token. Every server refuses it from the next request on.

    \b
    Example:
      inspkg viewer remove "Hall 2 wall screen" --reason "Screen taken down"
    """
    from inspkg.admin.viewers import remove_viewer

    remove_viewer(open_workspace(), name, reason=reason)
    output.result({"name": name, "removed": True})
    output.say(f"Withdrew the token of {name}.", "green")


@viewer.command("list")
def list_viewers() -> None:
    """List who has a token.

    \b
    Example:
      inspkg viewer list
    """
    workspace = open_workspace()
    roster, viewers = workspace.roster, workspace.snapshot.viewers.values()
    rows = [{"name": v.name, "issuer": roster.name(v.issuer), "entry": v.entry} for v in viewers]
    output.result(rows)
    output.table(("Viewer", "Issued by", "Entry"), ([*row.values()] for row in rows))


def _log_with_times(level: int) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("inspkg").setLevel(level)
