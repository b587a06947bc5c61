"""The methods that tell an agent what it did not ask for."""

from ..model import fields, limits
from ..replies import brief
from .base import Base


class Briefing(Base):
    def brief(
        self,
        *,
        project: str | None = None,
        max_tokens: int = limits.BRIEF_TOKENS,
        handles: bool = False,
    ) -> str:
        """The top memories, pinned first, a line each: for the start of a session.

        :param project: As in `recall`.
        :param max_tokens: The room that the text may take.
        :param handles: Give each memory's handle instead of its whole id.
        """
        max_tokens = fields.parse("max_tokens", max_tokens)
        most = max_tokens // brief.SHORTEST_LINE_TOKENS
        hits = self._engine.heaviest(
            self._filters(project, {}), most, self._clock(), pinned_first=True
        )
        return brief.lines(hits, max_tokens, handles)
