"""The storage takes any token, so a client that wakes from a pause writes over the next holder."""

from lease import LEASE, is_not_fenced_off, nothing_is_clobbered

from latticework import Model

MODEL = Model(LEASE.replacing(is_not_fenced_off).extended("lease-broken"), invariants=[nothing_is_clobbered])
