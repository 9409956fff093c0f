"""The commands that show and check recipes."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from crawlmill.cli.options import Changes, parse_changes

app = typer.Typer(no_args_is_help=True, help="List, show and check recipes.", rich_markup_mode=None)

Name = Annotated[str, Argument(metavar="NAME|FILE")]


@app.command("list")
def list_recipes() -> None:
    """Show the built-in recipes."""
    from crawlmill.recipe import BUILT_IN

    for name, path in BUILT_IN.items():
        print(f"{name:16} {path.read_text('utf-8').splitlines()[0].removeprefix('# ')}")


@app.command()
def show(recipe: Name, changes: Changes = None) -> None:
    """Print every setting, as a file that --recipe takes."""
    import yaml

    from crawlmill.recipe import load_recipe

    settings = load_recipe(recipe, parse_changes(changes)).model_dump(mode="json")
    yaml.safe_dump(settings, sys.stdout, sort_keys=False, allow_unicode=True, default_flow_style=None)


@app.command()
def check(
    recipe: Name,
    changes: Changes = None,
    fetch: Annotated[bool, Option("--fetch", help="Also download its models and lists.")] = False,
) -> None:
    """Say what is wrong with a recipe, if anything is."""
    from crawlmill.recipe import load_recipe

    loaded = load_recipe(recipe, parse_changes(changes))
    if fetch:
        loaded.as_epoch(recipe)
    print("It is valid.", file=sys.stderr)
