"""The whole protocol of `gated`: seals, frontiers, branches, calls that fail, crashes and recovery.

It has no cells and no registry: models/protocols/gated.py, which it refines, has those.
"""

from latticework.models.machine import Machine
from latticework.models.outbox import calls, transactions
from latticework.models.outbox.state import Outboxes
from latticework.models.state import history

OUTBOX = Machine("outbox", Outboxes(), (*transactions.ACTIONS, *calls.ACTIONS), history=history)
