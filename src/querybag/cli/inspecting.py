"""`querybag inspect`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import querybag
from querybag.cli.arguments import MISTAKE, Config, Json
from querybag.cli.printing import print_json, print_problems, print_table, say
from querybag.schema.errors import InputError
from querybag.schema.inspection import FileReading


def inspect(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="A catalog, logs and judgments.", show_default=False)
    ],
    config: Config = None,
    out: Annotated[Path, Option(metavar="FILE.toml", help="The config to write; never over a file.")] = Path(
        "querybag.toml"
    ),
    as_json: Json = False,
) -> None:
    """Show how each column will be read and how well the feedback joins the catalog, and write a starting config."""
    found = querybag.inspect(files, config=config)
    is_written = _write(found.config, out)
    if as_json:
        print_json(found)
    else:
        for file in found.files:
            _print_file(file)
        for guess in found.guesses:
            say(f"Guessed: {guess}")
        if is_written:
            say(f"The starting config is in {out}.")
        elif out != config:
            say(f"{out} exists, and was left as it is. The starting config would be:", "", *found.config.splitlines())
    if any(file.problem for file in found.files):
        raise typer.Exit(MISTAKE)
    if not as_json and any(file.kind == "catalog" for file in found.files):
        given = [part for file in found.files if file.kind != "run" for part in (f"--{file.kind}", file.source)]
        say(
            "",
            "Next: "
            + shlex.join(["querybag", "build", "shop", *given, "--config", str(out if is_written else config or out)]),
        )


def _write(config: str, out: Path) -> bool:
    """Whether the file now has it."""
    try:
        if not out.exists():
            out.write_text(config, encoding="utf-8")
        return out.read_bytes().replace(b"\r\n", b"\n") == config.encode()
    except OSError as error:
        raise InputError(f"{out}: cannot write it ({error.strerror}). Name another with --out.") from error


def _print_file(file: FileReading) -> None:
    say(f"{file.source}: {file.kind or 'unreadable'}" + f" ({file.format})" * bool(file.format))
    shown = [own for own in file.columns if own.filled or "id" in own.read_as]
    rows = [[c.name, ", ".join(c.read_as) or "-", c.example, f"{c.filled:.0%}", f"{c.distinct:,}"] for c in shown]
    if rows:
        print_table(["column", "read as", "example", "filled", "distinct"], rows, text_columns=3)
    if empty := len(file.columns) - len(shown):
        say(f"{empty:,} more columns are empty.")
    if file.report:
        say(f"Usable: {file.report.used:,} of {file.report.rows:,} rows")
        print_problems(file.report)
    if own := file.join:
        say(
            f"Join: {own.joined / own.rows:.1%} of the {own.rows:,} rows with an id are in the catalog, "
            f"and name {own.covered:.1%} of it." + f" One that is not: {own.example!r}." * bool(own.example)
        )
    say(*[f"Problem: {file.problem}"] * bool(file.problem), "")
