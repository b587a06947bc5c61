"""Long-term memory for AI agents, in one SQLite file."""

from importlib import import_module
from typing import TYPE_CHECKING

from .core.errors import (
    BusyError,
    InvalidInputError,
    MemoryFtsError,
    NotFoundError,
    OutdatedError,
    StorageError,
)
from .core.records import Hit, Memory, Stored
from .core.results import Changes, Details, Forgotten, ImportReport, Similar
from .memories.activity import Activity
from .projects.projects import Project
from .store import MemoryStore, recover
from .vectors.model_files import ModelError

# These types are imported on first use, since their modules would slow the start of every command.
_LAZY = {
    "DoctorReport": ".admin.doctor",
    "Recovered": ".admin.backups",
    "Stats": ".admin.stats",
    "Token": ".admin.tokens",
    "Trace": ".memories.provenance",
    "Opened": ".replies.formats",
    "Unopened": ".replies.formats",
    "ImportedSession": ".memories.history",
    "Learned": ".learning.learner",
    "LearningPlan": ".learning.learner",
    "LearningRun": ".learning.runs",
    "UndoneRun": ".learning.runs",
    "Preview": ".hooks.preview",
    "Session": ".admin.stats",
    "Usage": ".admin.stats",
    "Finding": ".review.findings",
    "Prunable": ".review.pruning",
    "Synced": ".sync.folder_sync",
    "EmbedReport": ".vectors.model_setup",
}

if TYPE_CHECKING:
    from .admin.backups import Recovered
    from .admin.doctor import DoctorReport
    from .admin.stats import Session, Stats, Usage
    from .admin.tokens import Token
    from .hooks.preview import Preview
    from .learning.learner import Learned, LearningPlan
    from .learning.runs import LearningRun, UndoneRun
    from .memories.history import ImportedSession
    from .memories.provenance import Trace
    from .replies.formats import Opened, Unopened
    from .review.findings import Finding
    from .review.pruning import Prunable
    from .sync.folder_sync import Synced
    from .vectors.model_setup import EmbedReport
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name], __name__), name)


__version__ = "0.4.0"

__all__ = [
    "Activity",
    "BusyError",
    "Changes",
    "Details",
    "DoctorReport",
    "EmbedReport",
    "Finding",
    "Forgotten",
    "Hit",
    "ImportReport",
    "ImportedSession",
    "InvalidInputError",
    "Learned",
    "LearningPlan",
    "LearningRun",
    "Memory",
    "MemoryFtsError",
    "MemoryStore",
    "ModelError",
    "NotFoundError",
    "Opened",
    "OutdatedError",
    "Preview",
    "Project",
    "Prunable",
    "Recovered",
    "Session",
    "Similar",
    "Stats",
    "StorageError",
    "Stored",
    "Synced",
    "Token",
    "Trace",
    "UndoneRun",
    "Unopened",
    "Usage",
    "recover",
]
