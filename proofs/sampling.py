"""Runs Hypothesis so that it draws the same cases every time, and leaves nothing on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from hypothesis import HealthCheck, Verbosity, settings
from hypothesis.internal.conjecture import providers


def quietly(examples: int, **more: Any) -> settings:
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
        **more,
    )


@contextmanager
def repeatably() -> Iterator[None]:
    """Hypothesis also draws constants from whichever local modules are loaded, and has no setting for it.

    What a worker has loaded depends on the obligations that it happened to get before.
    """
    with patch.object(providers, "_get_local_constants", lambda: providers.Constants(), create=True):  # type: ignore[attr-defined]
        yield
