"""Which of LangChain's runs some code belongs to, also in a bare thread."""

from contextvars import ContextVar
from dataclasses import dataclass
from uuid import UUID

from langchain_core.runnables import RunnableConfig

from latticework.runtimes.engine.threads import inherited
from latticework.runtimes.langgraph.internals import current_config


@dataclass(eq=False)
class Job:
    """One bare thread, or one job of a pool."""

    started_in: UUID


def run_id_of(config: RunnableConfig | None) -> UUID | None:
    return getattr((config or {}).get("callbacks"), "parent_run_id", None)


def _new_job() -> Job | None:
    around = JOB.get()
    run_id = run_id_of(current_config()) or (around.started_in if around else None)
    return Job(run_id) if run_id else None


JOB: ContextVar[Job | None] = inherited("job", _new_job)
