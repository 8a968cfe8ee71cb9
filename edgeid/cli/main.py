"""The `edgeid` command. A subcommand's libraries are imported only when it runs."""

import atexit
import gc
import io
import logging
import os
import pkgutil
import sys
import threading
from contextlib import suppress
from typing import Any

import click

from edgeid.errors import EdgeIdError
from edgeid.imaging import claim_process

# Each is the function of that name in the module of that name.
COMMANDS = {
    "train": "Make a model from labelled pictures.",
    "evaluate": "Measure a model on labelled pictures.",
    "identify": "Name the species in files or folders.",
    "watch": "Watch folders and cameras, and log each picture.",
    "log": "Show, follow, export or sum up the daemon's records.",
    "status": "Show what the daemon is doing.",
    "reidentify": "Identify stored pictures again with the present model.",
    "resend": "Send again what a sink has set aside.",
    "study": "Run the experiments of the two papers.",
    "features": "Write each picture's features as CSV.",
    "info": "Describe a model.",
    "plugins": "List the installed plugins.",
    "doctor": "Check the installation and a config.",
    "demo": "Run the daemon over a few drawn leaves.",
}


class Commands(click.Group):
    """Imports a command only when it runs, and prints edgeid's errors without a traceback."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Be the program. After Ctrl-C or an error, end it without waiting for any thread.

        Python ends a background thread by unwinding it, which aborts one that is in native code.
        """
        try:
            return super().__call__(*arguments, **options)
        except SystemExit as ending:
            status = ending.code if isinstance(ending.code, int) else 0
            if status and any(thread.daemon for thread in threading.enumerate()):
                for stream in (sys.stdout, sys.stderr):
                    with suppress(OSError):
                        stream.flush()
                os._exit(status)
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = pkgutil.resolve_name(f"edgeid.cli.{cmd_name}:{cmd_name}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EdgeIdError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edgeid")
def main() -> None:
    """Name the wood or leaf species in pictures."""
    # A name that the terminal cannot show is spelt out, and does not end the run.
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = "utf-8" if sys.platform == "win32" else None  # or `> file` gets its code page
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    # Searching the libraries' objects for garbage is a third of a short command's time.
    gc.set_threshold(700, 10, 100)
    atexit.register(gc.freeze)
    claim_process()
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("edgeid").setLevel(logging.INFO)
