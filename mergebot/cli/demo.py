"""`mergebot demo`."""

import contextlib
import shutil
import signal
from typing import Annotated

import typer

from mergebot.cli.serve import EXTRA
from mergebot.errors import MergebotError


def demo(
    web: Annotated[
        bool, typer.Option("--web", help="Serve the dashboard, with a queue in motion and a breakage.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for --web; 0 picks a free one.")] = 0,
) -> None:
    """Watch the real bot land a stack on a GitHub that runs on this machine. Needs no account or network."""
    if not shutil.which("git"):
        raise MergebotError("git is not on PATH. Install git 2.39 or newer, then run the demo again.")
    if web:
        return _web(port)

    from rich.console import Console

    from mergebot import action
    from mergebot.sandbox.demo import play

    play(Console(highlight=False), action.run)


def _web(port: int) -> None:
    try:
        from mergebot.sandbox import web_demo
    except ModuleNotFoundError as error:
        if error.name not in EXTRA:
            raise
        raise MergebotError(
            "`demo --web` needs the `server` extra. In mergebot's checkout, run: pip install '.[server]'"
        ) from None

    def announce(url: str) -> None:
        print(f"The dashboard is at {url}")
        print(f"A pull request that cannot merge, and why: {url}/pull/2")
        print("Sign in (you are alice) to see a private repository too. Ctrl-C stops the demo.", flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        web_demo.serve(port, announce)
