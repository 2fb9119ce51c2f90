"""Runs a seeded sample of mutants against `verify`, and lists the survivors."""

import argparse
import signal
import sys
import tomllib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mutation.hunt import Hunt, Unsound
from mutation.sample import PARTS, Mutant, draw, lapsed
from mutation.trial import Copy

HERE = Path(__file__).resolve().parent


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="make mutants ARGS=", description=__doc__)
    add = parser.add_argument
    add("--size", type=int, default=200, help="how many mutants (default: 200)")
    add("--seed", type=int, default=0)
    add("--in", dest="within", default="*", metavar="GLOB", help="only mutants of the files that match")
    add("--list", action="store_true", help="print the sample, and run nothing")
    add("--survivors", action="store_true", help="take earlier kills on trust, though the source has changed")
    add("--only", action="append", metavar="GLOB", help="only the obligations whose id matches")
    add("--postgres", metavar="URL", help="as for `verify`; without it, that store's mutants survive")
    add("--source", type=Path, default=HERE.parent, metavar="DIR", help="another checkout")
    add("--results", type=Path, default=HERE.parent / "build/mutants.json", metavar="FILE")
    add("--equivalent", type=Path, default=HERE / "equivalent.toml", metavar="FILE")
    args = parser.parse_args(words)
    if args.size < 1 or not (args.source / "latticework").is_dir():
        parser.error("--size takes a positive number, and --source a checkout of Latticework")
    if args.list:
        print(*draw(args.source, args.size, args.seed, args.within), sep="\n")
        return 0
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the forks are ended too
    equivalent = tomllib.loads(args.equivalent.read_text(encoding="utf-8"))
    gone = lapsed(args.source, equivalent)
    with TemporaryDirectory(prefix="latticework-mutants-") as folder:
        copy = Copy(args.source, Path(folder).resolve(), args.postgres)
        sample = draw(copy.package, args.size, args.seed, args.within)
        if not sample:
            parser.error(f"--in matches no file with a mutant; the files are {PARTS}")
        args.results.parent.mkdir(parents=True, exist_ok=True)
        hunt = Hunt(copy, sample, args.results, partial(print, flush=True))
        ids = [each for each in hunt.ids if any(fnmatchcase(each, glob) for glob in args.only or "*")]
        if not ids:
            parser.error("--only matches no obligation")
        trusted = dict(hunt.hints) if args.survivors else {}
        wanted = [each for each in sample if each.id not in trusted]
        try:
            hunt.trace(ids)
            for mutant in wanted:
                hunt.alone(mutant, ids)
            # One that takes a check away is harmless alone, and could hide another.
            hunt.together([each for each in wanted if each.id not in equivalent], ids)
        except Unsound as error:
            parser.exit(2, f"{error}\n")
    return report(sample, trusted | hunt.killers, equivalent, gone)


def report(
    sample: Sequence[Mutant], killers: Mapping[str, str], equivalent: Mapping[str, str], gone: Sequence[str]
) -> int:
    fates = {
        each: "killed" if each.id in killers else "equivalent" if each.id in equivalent else "left"
        for each in sample
    }
    left = [each for each in sample if fates[each] == "left"]
    wrong = [each for each in sample if each.id in killers and each.id in equivalent]
    for mutant in sorted(left, key=lambda each: (each.path, each.lines.start)):
        print(f"survived: {mutant}")
    for mutant in wrong:
        print(f"listed as equivalent, but killed by {killers[mutant.id]}: {mutant}")
    for each in gone:
        print(f"listed as equivalent, but its line has changed or gone; delete it: {each} {equivalent[each]}")
    columns = ("killed", "equivalent", "left")
    print(_row("part", "mutants", *columns), _row("---", *["--:"] * 4), sep="\n")
    for part in (*PARTS, "all"):
        found = [fate for each, fate in fates.items() if part in (each.part, "all")]
        print(_row(part, len(found), *map(found.count, columns)))
    return 1 if left or wrong or gone else 0


def _row(part: str, *counts: object) -> str:
    return f"| {part:11} |" + "".join(f" {each:>10} |" for each in counts)


if __name__ == "__main__":
    sys.exit(main())
