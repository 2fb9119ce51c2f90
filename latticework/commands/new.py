"""`latticework new anomaly NAME`: write a starting file."""

import argparse
import builtins
import keyword
import shlex
from importlib.resources import files
from pathlib import Path
from string import Template

from latticework.extensions import load
from latticework.runtimes import output
from latticework.scripts import NAME, NAME_HINT
from latticework.spec.errors import UsageError

# The starting file's own names, which its definition must not hide.
_RESERVED = {"anomaly", "detector", "guard", "level", "reads_first", "stronger", "latticework"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=["anomaly"])
    parser.add_argument("name", metavar="NAME", help="such as unread-write")
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="default: this folder")


def run(args: argparse.Namespace) -> int:
    name: str = args.name
    if not NAME.fullmatch(f"no-{name}") or not NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot be the name of an anomaly; {NAME_HINT}")
    if name.lower() in map(str.lower, load().anomalies):
        raise UsageError(f"there is already an anomaly named `{name}`")
    function = name.lower().replace("-", "_")
    if keyword.iskeyword(function) or function in _RESERVED or hasattr(builtins, function):
        function += "_anomaly"
    file = args.out / f"{function}.py"
    template = Template(files(__package__).joinpath("new_anomaly.txt").read_text(encoding="utf-8"))
    output.require_replaceable(file, lambda _: False)  # a starting file is the user's from the start
    args.out.mkdir(parents=True, exist_ok=True)
    output.write(file, [output.encoded(template.substitute(name=name, function=function, file=file.name))])
    print(f"Wrote {file}. Edit it, and then run:\n")
    print(f"  {shlex.join(['latticework', 'verify', '--with', str(file), '--only', f'*{name}*'])}")
    return 0
