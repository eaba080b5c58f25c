"""The `exactscm` command. A subcommand is the `command` of the module so named."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from exactscm import _core
from exactscm.errors import Error
from exactscm.render.terminal import printable
from exactscm.values import suggestion

COMMANDS = ["explain", "query", "sweep", "estimate", "audit", "bounds"]

REFUSED = 2
INTERRUPTED = 130


class _Main(click.Group):
    """Imports only the subcommand that runs, and turns refusals into messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(
                f"there is no command {cmd_name!r}: {suggestion(cmd_name, COMMANDS)}"
            )
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except Error as refusal:
            message = "\n".join(map(printable, str(refusal).split("\n")))
            click.echo(f"Error: {message}", err=True)
            ctx.exit(REFUSED)
        except KeyboardInterrupt:
            click.echo("Interrupted", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(_core.__version__, prog_name="exactscm")
def main() -> None:
    """Exact counterfactuals for finite structural causal models."""
