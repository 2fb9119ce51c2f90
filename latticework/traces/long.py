"""Long texts, such as pages of model output, are kept once each. Past a limit, they go to disk."""

import sys

from msgspec import Raw

from latticework.traces.shelf import Shelf

MOST_HELD = 300_000_000  # bytes

_hash = hash


class LongTexts(dict[str, Raw]):
    """Looking up a text gives what stands in for it: the sign, and a number that only equal texts share."""

    def __init__(self, sign: bytes) -> None:
        self._form, self._held = sign + b"%d", 0
        self._shelf = Shelf()
        self._shelved: dict[int, int] = {}  # their numbers, each under the first free key from its hash on
        self._fresh: list[str] = []  # these are numbered on from those on the shelf

    def __missing__(self, text: str) -> Raw:
        if self._held > MOST_HELD:
            self._shelve()
        key = _hash(text)
        while (number := self._shelved.get(key)) is not None and self.text(number) != text:
            key += 1
        if number is None:
            number = len(self._shelved) + len(self._fresh)
            self._fresh.append(text)
        self._held += sys.getsizeof(text)
        self[text] = stand_in = Raw(self._form % number)
        return stand_in

    def text(self, number: int) -> str:
        if (place := number - len(self._shelved)) >= 0:
            return self._fresh[place]
        return self._shelf[number].decode(errors="surrogatepass")

    def _shelve(self) -> None:
        self._shelf.extend(text.encode(errors="surrogatepass") for text in self._fresh)
        for text in self._fresh:
            key = _hash(text)
            while key in self._shelved:
                key += 1
            self._shelved[key] = len(self._shelved)
        self._fresh, self._held = [], 0
        self.clear()
