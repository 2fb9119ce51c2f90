"""How `gated` sends each effect once, and leaves none behind after an abort, amid failed calls and crashes.

A transaction is an operation with effects. It reserves resources and issues effects. One that can be undone,
such as a booking, goes out at once. Any other, such as a mail, is held. The transaction is then sealed, which
means that it can add nothing more. Its epoch is its place in the order in which transactions began. It
commits once it is at the frontier, which means that no earlier epoch can still touch one of its resources.

At the commit the held effects become its outbox, and a worker sends them in order. After an abort they are
dropped, and those that went out are undone, each by a call named its compensation. With nothing left to send
or undo, it has settled. Rival branches may race for one job, and only the first to be sealed can commit.

A request may be refused, lost or late, and a worker may die at any step. If nobody can tell whether a request
arrived, its effect is in doubt, until a person looks and records a finding.

Assumed: Cells and the registry of tools can be left out here. The model `gated`, which this one refines, has
them.

Assumed: No call is a pivot, one that can be neither held nor undone. The model `irrevocable` has those.
"""

from latticework.models.machine import Machine
from latticework.models.outbox import calls, transactions
from latticework.models.outbox.state import Outboxes
from latticework.models.state import history

OUTBOX = Machine("outbox", Outboxes(), (*transactions.ACTIONS, *calls.ACTIONS), history=history)
