"""The `crawlmill` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

import errno
import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from crawlmill.cli import (
    ask,
    distill,
    fill,
    inspect,
    label,
    mix,
    orders,
    recipes,
    regmix,
    serve,
    stream,
    train,
)
from crawlmill.cli.terminal import note_result, print_error, show_logs
from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.startup import start_lean

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: tuple[Callable[..., None], ...] = (
    *(fill.demo, fill.run, mix.mix, mix.forget, inspect.dump, inspect.stats, inspect.explain, inspect.report),
    *(ask.annotate, label.label, ask.rewrite),
    *(train.train, train.evaluate, train.compare),
    *(serve.serve, stream.submit, stream.status, stream.retry),
)
for command in COMMANDS:
    app.command()(command)
app.add_typer(distill.app, name="distill")
app.add_typer(regmix.app, name="regmix")
app.add_typer(orders.app, name="orders")
app.add_typer(recipes.app, name="recipe")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("crawlmill"))
        raise typer.Exit


@app.callback()
def _before_any_command(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn web crawls into LLM pre-training data."""
    show_logs()


def main() -> None:
    # Idle BLAS threads would only spin beside the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    start_lean()
    try:
        app(prog_name="crawlmill")
    except (CrawlmillError, OSError) as error:
        is_output = isinstance(error, OSError) and error.errno == errno.ENOSPC and not error.filename
        print_error(CrawlmillError("the output", "its disk is full", "Make room.") if is_output else error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        note_result(error=f"{type(error).__name__}: {error}"[:1500])  # torchrun's own traceback would bury it
        raise
    finally:
        # Or the interpreter collects several times on its way out. PyTorch's Triton would then report leaks.
        if "torch" not in sys.modules:
            gc.freeze()
