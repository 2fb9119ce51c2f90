"""Where `--json` and `--out` send their output, the same way for every command."""

import sys
from pathlib import Path
from typing import TextIO

JSON_HELP = "write the results as JSON; - for standard output"


def prepare(json: str | None, out: Path | None) -> None:
    """Makes the folders before the run, so that a bad path costs no run. It changes no file."""
    if json and json != "-":
        Path(json).parent.mkdir(parents=True, exist_ok=True)
        if Path(json).is_dir():
            raise IsADirectoryError(f"--json takes a file, and {json} is a folder")
    if out:
        out.mkdir(parents=True, exist_ok=True)


def write_json(json: str | None, text: str) -> None:
    if json == "-":
        print(text)
    elif json:
        Path(json).write_text(f"{text}\n", encoding="utf-8")


def for_words(json: str | None) -> TextIO:
    """The stream for what people read. Standard output holds nothing else when the JSON goes there."""
    return sys.stderr if json == "-" else sys.stdout
