"""Reads a notes file's properties: its front matter, and lines such as `Date:` at its top."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field

import yaml
from frontmatter.default_handlers import YAMLHandler

from ...core import classification, limits
from ...core.errors import InvalidInputError
from ...memories.validation import field_name
from ...text import spreadsheet
from . import note_scope

Values = dict[str, list[str]]

_DATES = ("date", "created", "created_at", "date_created", "creation_date")
_SOURCES = ("source", "source_url")  # as web clippers write them
_GLOBS = ("globs", "paths", "apply_to")  # as Cursor, Claude Code and Copilot write them
_TAGS = ("tags", "tag", "keywords")
# These properties say how or when a program shows the file, and nothing about its subject.
_PRESENTATION = re.compile(
    r"layout|parent|permalink|slug|weight|draft|toc|publish|icon|cssclass(?:es)?"
    r"|(?:nav|sidebar)_\w+|origin_session_id|node_type"
)
_LINE = re.compile(
    r"[*_]{0,2}(date|created|status|tags|deciders|decision-makers|authors?|last updated|updated)"
    r"(?::[*_]{0,2}|[*_]{1,2}:) *(\S.{0,400})",
    re.IGNORECASE,
)
_HASHTAG = re.compile(r"#([^\W\d][\w/-]*)")
_WIKILINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]\]")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_DAY = re.compile(r"(?<!\d)(\d{4})[-_.](\d\d)[-_.](\d\d)(?!\d)")
_TOML = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
_LONGEST_STATUS = 150
_LONGEST_HOST = 60


@dataclass
class Properties:
    """What a notes file says about itself as a whole."""

    date_order: str | None
    title: str = ""
    name: str = ""
    description: str = ""
    kind: str = ""
    status: str = ""
    host: str = ""  # of the web page that it was saved from
    date: str | None = None
    globs: list[str] = field(default_factory=list)  # of the files that it applies to
    has_globs: bool = False  # even if they match every file
    always_applies: bool | None = None
    tags: list[str] = field(default_factory=list)
    others: Values = field(default_factory=dict)  # these become a passage of their own
    ignored: list[str] = field(default_factory=list)

    def add(self, key: str, values: list[str]) -> None:
        """Record a front matter property: in its attribute if the key is known, or in `others`."""
        name = field_name(key)
        values = [text for value in values if (text := _WIKILINK.sub(r"\1", value).strip())]
        text = ", ".join(values)
        if not values or text in ("null", "~"):
            return
        if name in _SOURCES:
            self.host = (classification.web_host(text) or self.host)[-_LONGEST_HOST:]
        if _PRESENTATION.fullmatch(name):
            self.ignored.append(name)
        elif name == "always_apply":
            self.always_applies = text.lower() == "true"
        elif name in _GLOBS and (globs := note_scope.globs_in(values)) is not None:
            self.globs, self.has_globs = globs, True
            if note_scope.has_exceptions(values):
                self.ignored.append(f"the ! exceptions in {name}")
        elif name in _TAGS and len(text) <= limits.NOTE:
            separator = "," if "," in text else None
            self.tags += [tag.strip().lstrip("#") for tag in text.split(separator)]
        elif name in _DATES and not self.date and (date := self._time(text)):
            self.date = date
        elif name == "status" and not self.status and (status := short_status(text)):
            self.status = status
        elif name == "description" and len(text) <= limits.NOTE // 2:
            self.description = text
        elif name in ("title", "name", "type") and len(text) <= limits.NAME:
            setattr(self, "kind" if name == "type" else name, text)
        else:
            self.others.setdefault(key, []).extend(values)

    def add_lines(self, text: str) -> bool:
        """If a text has only lines such as `Date: …`, add them as properties and return True."""
        found = [_LINE.fullmatch(line.strip()) for line in text.split("\n")]
        if not all(found):
            return False
        for line in filter(None, found):
            self.add(line[1], [line[2]])
        return True

    def add_hashtags(self, text: str) -> bool:
        """If a text has only hashtags, add them as tags and return True."""
        if not text.startswith("#") or not all(map(_HASHTAG.fullmatch, text.split())):
            return False
        self.tags += _HASHTAG.findall(text)
        return True

    def _time(self, text: str) -> str | None:
        try:
            return spreadsheet.parse_time("created_at", text, self.date_order)
        except InvalidInputError:
            return None  # the caller keeps the text among the other properties


def without_links(text: str) -> str:
    """Replace each Markdown link and wikilink by its label."""
    return _LINK.sub(r"\1", _WIKILINK.sub(r"\1", text))


def short_status(text: str) -> str:
    """Return a status as plain text to put beside a title, or "" if it is too long for that."""
    status = " ".join(without_links(text).replace("*", "").split()).strip("_. ")
    return status if len(status) <= _LONGEST_STATUS else ""


def day_in(text: str) -> str | None:
    """Find the date in a file's name or a heading, as in `2026-03-04 Standup`."""
    found = _DAY.search(text)
    try:
        return (
            spreadsheet.parse_time("created_at", "-".join(found.groups()), None) if found else None
        )
    except InvalidInputError:
        return None


def split_front_matter(text: str) -> tuple[Values, str]:
    """Split a text into the values of its YAML front matter and the rest."""
    handler = YAMLHandler()
    try:
        front, rest = handler.split(text.lstrip()) if handler.detect(text.lstrip()) else ("", text)
    except ValueError:  # the opening `---` has no closing one
        return {}, text
    if len(front) > limits.CONTENT or not re.match(r"(?:\s*#.*)*+\s*\w[\w -]*:", front):
        return {}, text
    try:
        loaded = handler.load(front, Loader=yaml.BaseLoader)  # every value stays text
    except (yaml.YAMLError, RecursionError):
        loaded = None
    values = _flattened(loaded) if isinstance(loaded, dict) else None
    return _key_lines(front) if values is None else values, rest


def split_toml(text: str) -> tuple[Values, str]:
    """Split off TOML front matter between lines of `+++`, as Hugo and Zola write it."""
    found = _TOML.match(text, 0, limits.CONTENT)
    with suppress(ValueError, RecursionError):
        if found and (values := _flattened(tomllib.loads(found[1]))) is not None:
            return values, text[found.end() :]
    return {}, text


def _flattened(loaded: dict[str, object]) -> Values | None:
    """Flatten parsed front matter into a list of strings for each key, nested keys included.

    Return None if the values are together too long for a memory.
    """
    values: Values = {}
    room = limits.CONTENT  # YAML's aliases can repeat one value without end
    for key, value in loaded.items():
        for name, inner in value.items() if isinstance(value, dict) else [(key, value)]:
            full_name = name if key in (name, "metadata", "taxonomies") else f"{key} {name}"
            for item in inner if isinstance(inner, list) else [inner]:
                texts = _texts(item)
                room -= 1 + len(texts) + sum(map(len, texts))
                if room < 0:
                    return None
                values.setdefault(full_name, []).extend(texts)
    return values


def _texts(item: object) -> list[str]:
    """Convert a value, or the items of a list or mapping, to texts. Deeper levels are dropped."""
    if isinstance(item, dict):
        return [f"{key} {v}" for key, v in item.items() if not isinstance(v, list | dict)]
    items = item if isinstance(item, list) else [item]
    return [str(value) for value in items if not isinstance(value, list | dict)]


def _key_lines(front: str) -> Values:
    """Read `key: value` lines that are not valid YAML, such as `globs: *.ts` in agents' files."""
    values: Values = {}
    key = ""
    for line in front.splitlines():
        if found := re.match(r"(\w[\w -]*):(.*)", line):
            key, line = found.groups()
        values.setdefault(key, []).append(line.strip(" \t\"'[]").removeprefix("- ").lstrip(">|"))
    return values
