"""A text, told as pieces of an earlier one and what is new between them."""

from collections.abc import Callable

from latticework.runtimes.contracts import ensure
from latticework.runtimes.records import Patch

ANCHOR = 64  # characters by which a place in the old text is found in the new
SPLITS = 4  # so at most 16 separate changes are told apart, in five passes over the texts


def applied(patch: Patch, old: str) -> str:
    return "".join([piece if isinstance(piece, str) else old[piece[0] : piece[1]] for piece in patch])


@ensure(lambda old, new, result: applied(result, old) == new, "it gives the new text")
def between(old: str, new: str) -> Patch:
    return tuple(_pieces(old, new, 0, SPLITS))


def _pieces(old: str, new: str, offset: int, splits: int) -> list[str | tuple[int, int]]:
    """The start and the end that they share. What is left is split at a place that both have."""
    start = _shared(min(len(old), len(new)), lambda low, high: old[low:high] == new[low:high])
    end = _shared(
        min(len(old), len(new)) - start,
        lambda low, high: old[-high : -low or None] == new[-high : -low or None],
    )
    was, now = old[start : len(old) - end], new[start : len(new) - end]
    half = len(was) // 2
    middle: list[str | tuple[int, int]] = [now] if now else []
    if splits and half > ANCHOR and (found := now.find(was[half : half + ANCHOR])) >= 0:
        middle = _pieces(was[:half], now[:found], offset + start, splits - 1)
        middle += _pieces(was[half:], now[found:], offset + start + half, splits - 1)
    head, tail = (offset, offset + start), (offset + len(old) - end, offset + len(old))
    return [*[head] * bool(start), *middle, *[tail] * bool(end)]


def _shared(most: int, agree: Callable[[int, int], bool]) -> int:
    """By halving, as Python compares two slices far sooner than their characters one by one."""
    least = 0
    while least < most:
        tried = (least + most + 1) // 2
        least, most = (tried, most) if agree(least, tried) else (least, tried - 1)
    return least
