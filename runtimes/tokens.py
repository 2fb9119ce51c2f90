"""Names for attempts, unique across processes and machines without a visit to the store."""

import itertools
import os

_process = os.urandom(8).hex()
_count = itertools.count()


def new_token() -> str:
    return f"{_process}-{next(_count):08x}"  # of one length, so that they sort by age


def is_from_this_process(token: str) -> bool:
    return token.startswith(_process)


def _rename_process() -> None:
    global _process
    _process = os.urandom(8).hex()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_rename_process)
