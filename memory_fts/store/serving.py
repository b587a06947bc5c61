"""The methods that a server needs: its figures, its background work and its tokens."""

from ..admin import stats, tokens
from ..admin.stats import Stats
from ..admin.tokens import Token
from ..model import fields
from ..model.errors import InvalidInputError
from ..projects import projects
from .base import Base


class Serving(Base):
    def stats(self, *, detailed: bool = False) -> Stats:
        """Counts for the whole file, or for the project that a restricted view is held to.

        :param detailed: Also count by source and by weight.
        """
        within = self._scope.project
        with self._readable.long_read() as connection:
            figures = stats.count(connection, self._clock(), detailed=detailed, within=within)
            warnings = [] if self._scope.restricted else projects.merge_hints(connection)
        if self.project_warning and not within:
            warnings.append(self.project_warning)
        if warnings:
            figures["warnings"] = warnings
        return figures

    def work_in_background(self) -> None:
        """For a program that keeps running, as the server does. Threads load what makes recall
        fast, and embed what others write, until the store is closed."""
        self._engine.prepare(in_background=True)
        self._engine.meaning.start_background()

    def add_token(self, name: str, *, project: str | None = None, read_only: bool = False) -> str:
        """Make a bearer token for `serve --http`. Returns it; the file keeps only its hash.

        :param name: Who holds it. It is the author of what they write.
        :param project: The only project that it reaches. The default project does not apply.
        :param read_only: It can change nothing.
        """
        token = Token(
            name=fields.parse("id", name, "name"),
            project=None if project is None else self._token_project(project),
            read_only=fields.parse("erase", read_only, "read_only"),
            created_at=self._now(),
        )
        with self._database.write() as connection:
            return tokens.add(connection, token)

    def _token_project(self, given: str) -> str | None:
        """An empty shell variable, or `auto` in the wrong folder, must not open another project."""
        name = fields.parse("id", given, "project")
        if projects.is_auto_outside(name):
            raise InvalidInputError("auto names no project outside a repository; give its name.")
        return self._project(name)

    def list_tokens(self) -> list[Token]:
        """What each token allows, by name."""
        with self._database.read() as connection:
            return tokens.select(connection)

    def find_token(self, secret: str) -> Token | None:
        """What a token allows, or None if it is unknown or revoked. See `restricted`.

        :param secret: What `add_token` returned.
        """
        with self._database.read() as connection:
            return next(iter(tokens.select(connection, secret or "")), None)

    def revoke_token(self, name: str) -> None:
        """Withdraw a token. Running servers refuse its next request.

        :param name: As given to `add_token`.
        """
        name = fields.parse("id", name, "name")
        with self._database.write() as connection:
            tokens.revoke(connection, name)
