"""An agent asks a person before it runs a command. The yes must reach the request that it was given for.

Requests can time out and be replaced while the person is still reading, so each has a number of its own.
"""

from typing import NewType

from latticework import Action, Machine, Map, Model, Record, replace

Command = NewType("Command", str)
Request = NewType("Request", int)


class State(Record):
    asked: Request = 0  # how many requests there have been
    pending: Map[Request, Command] = Map()  # the requests that the agent waits on
    shown: Map[Request, Command] = Map()  # the requests on the person's screen
    answers: frozenset[Request] = frozenset()  # each yes that is in flight
    approved: frozenset[Command] = frozenset()  # the commands that the person said yes to
    ran: frozenset[Command] = frozenset()  # the commands that have run


def ask(s: State, command: Command) -> State:
    """The agent asks whether it may run {command}."""
    new = {s.asked: command}
    return replace(s, asked=s.asked + 1, pending=s.pending | new, shown=s.shown | new)


def time_out(s: State, request: Request) -> State:
    """Request {request} times out, but stays on the screen."""
    return replace(s, pending=s.pending - {request})


def approve(s: State, request: Request) -> State:
    """The person says yes to request {request}."""
    return replace(
        s, shown=s.shown - {request}, answers=s.answers | {request}, approved=s.approved | {s.shown[request]}
    )


def run(s: State, answer: Request, request: Request) -> State:
    """The yes to request {answer} arrives, and the agent runs the command of request {request}."""
    return replace(
        s, answers=s.answers - {answer}, pending=s.pending - {request}, ran=s.ran | {s.pending[request]}
    )


def is_pending(s: State, request: Request) -> bool:
    """The agent is waiting for the answer."""
    return request in s.pending


def is_shown(s: State, request: Request) -> bool:
    """The request is on the screen."""
    return request in s.shown


def has_come(s: State, answer: Request) -> bool:
    """The yes is in flight."""
    return answer in s.answers


def is_its_answer(answer: Request, request: Request) -> bool:
    """The yes names this very request."""
    return answer == request


def only_approved_commands_run(s: State) -> bool:
    """Every command that has run is one that the person said yes to."""
    return s.ran <= s.approved


def something_runs(s: State) -> bool:
    """A command runs."""
    return bool(s.ran)


APPROVAL = Machine(
    "approval",
    State(),
    [
        Action(ask),
        Action(time_out, [is_pending]),
        Action(approve, [is_shown]),
        Action(run, [has_come, is_pending, is_its_answer]),
    ],
)
MODEL = Model(
    APPROVAL,
    invariants=[only_approved_commands_run],
    goals=[something_runs],
    assumes="The screen shows the command that was asked about, and nobody forges a yes.",
)
