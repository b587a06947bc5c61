"""The catalog of supported clients: one record for each, with all that differs between them."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from .core.errors import InvalidInputError
from .settings import OFF_HEADER, OFF_VARIABLE

Entry = dict[str, object]

TOKEN_VARIABLE = "MEMORY_TOKEN"
# The value "hook" tells a remote server that a hook gives the session's start.
START_HEADER = "Memory-Start"


class Moment(Enum):
    """The kinds of hook event, onto which each client's own event names are mapped."""

    START = auto()
    SUBAGENT = auto()  # a subagent starts, with a context of its own
    PROMPT = auto()
    FAILURE = auto()
    TOOL = auto()  # a tool has ended, and only its response tells a FAILURE from a FILE
    FILE = auto()  # a tool has opened or edited a file
    COMPACTION = auto()  # the context is about to be compacted, and no START will follow
    MESSAGE = auto()  # the agent said something
    STOP = auto()


class Files(NamedTuple):
    """The configuration files in which a client lists its MCP servers and its hooks."""

    servers: Path
    hooks: Path | None  # or the place of the client's `script`


class Switch(NamedTuple):
    """A client's setting that turns all of its hooks off."""

    file: str  # a field of `Files`
    keys: tuple[str, ...]
    off: bool  # the value that switches the hooks off
    overrides: tuple[str, ...] = ()  # a project's own files, of which the last wins


class Keeps(NamedTuple):
    """Where a client keeps its notes files and transcripts. Patterns are relative to `folder`."""

    folder: Callable[[], Path]
    notes: tuple[str, ...]  # files, or folders of them
    transcripts: tuple[str, ...]
    is_followed: bool = False  # its notes are imported again when they change
    folder_key: str = ""  # the setting by which the user moves its notes elsewhere
    notes_folder: Callable[[], Path] | None = None  # if its notes are not with its transcripts

    def home(self) -> Path:
        """Return the folder of the notes files that the user wrote for every project."""
        return (self.notes_folder or self.folder)()


class Client(NamedTuple):
    """One client: where its files are, how `setup` configures it, and how its hooks behave."""

    name: str
    title: str
    # returns the user-level files, following the client's environment variables
    files: Callable[[], Files]
    restart: str = ""  # text that `setup` appends to "Restart CLIENT"
    keeps: Keeps | None = None
    mcp_name: str = ""  # how its name begins in the MCP handshake, if that differs from `name`

    # These fields describe our server's entry in the client's configuration.
    servers_key: str = "mcpServers"
    folders_key: str = ""  # the key under which the same file has per-folder settings and servers
    # the other fields of a local server's entry, besides the command
    local: Mapping[str, object] = {}
    shows_tools: Mapping[str, object] = {}  # fields without which the model sees none of our tools
    variables_key: str = "env"
    lists_command: bool = False  # the program and its arguments are one list
    evaluates: str = ""  # matches variable values that the client would run or read as a file
    # builds the entry for a URL; the token stays in the environment
    remote: Callable[[str], Entry] | None = None
    # settings to add to the same file, unless the user has set them
    defaults: Mapping[str, object] = {}
    headers_key: str = "headers"
    passed_on: tuple[str, ...] = ()  # variables that a server gets only if they are listed
    # the client cuts a server's instructions at this many characters
    most_instructions: int | None = None
    # the client parses replies as structured content, and fails on a JSON list
    parses_replies: bool = False
    add_command: tuple[str, ...] = ()  # for a file that is not meant to be edited by hand
    has_folder: bool = True  # the client has a working folder, in which `auto` can find a project
    # servers start in the home folder, and must be told the working folder
    starts_in_home: bool = False
    # the setting that stops sessions from starting when the server fails
    fatal_key: str | None = None
    permission_rule: str = ""  # the template of a rule, in the hooks' file, that allows one tool
    # This command sends its standard input to the client's model, with no tools, hooks or saved
    # session. `learn` runs it, filling in {provider} and {model} from the session.
    ask: tuple[str, ...] = ()

    # These fields describe our hooks' entries in the client's configuration.
    events: Mapping[str, Moment] = {}
    # a plugin in clients/scripts that sends events, for a client with no hooks' file
    script: str = ""
    # `shares_hooks_with` names another client that also runs this client's hooks. `own_variable` is
    # an environment variable that only this one of the two sets.
    shares_hooks_with: str = ""
    own_variable: str = ""
    # the filter of each event for which only some tools or causes matter
    matchers: Mapping[str, str] = {}
    trust: str = ""  # what the user must do before the hooks run
    hooks_switch: Switch | None = None
    hooks_version: int | None = None  # the version that the hooks' file must state
    handler: Mapping[str, object] = {"type": "command"}
    start_handler: Mapping[str, object] = {}  # extra fields for the hooks that give the index
    groups_handlers: bool = True
    takes_hook_args: bool = False  # a hook may list its arguments, and then needs no shell
    timeout_units: int = 1  # the client's timeout units per second

    # These fields describe the events that the client sends and the answers that it takes.
    # The client cuts one hook's context at this length, or moves the rest to a file.
    most_characters: int | None = 10_000
    hides_exit_status: bool = False  # events have a command's output but not its exit status
    # The client announces a compaction before every turn, but seldom does one.
    announces_idle_compaction: bool = False
    flat_answers: bool = False
    reads_top_level: bool = False  # `additionalContext` must be outside `hookSpecificOutput` too
    shows_messages: bool = True  # the client shows an answer's `systemMessage` to the user
    escapes_brackets: bool = False  # in our text, < and > become HTML entities
    # The start is given with the first prompt, since context from the start event would cost the
    # client its first request.
    briefs_with_prompt: bool = False
    # The start and prompt hooks run at the same time, so whichever comes first gives the start.
    prompt_races_start: bool = False
    loads: tuple[str, ...] = ()  # patterns of the instruction files that the client loads by itself
    loads_otherwise: str = ""  # the file that it loads instead if a project lacks `loads[0]`
    # in each folder, it loads only the first file of `loads` that exists
    loads_only_first: bool = False
    loads_nested: bool = False  # it also loads those below its working folder, once it works there
    follows_mentions: bool = False  # it also loads the files that instruction files name as @path
    blocks_to_continue: bool = True  # only a "block" decision at STOP makes the agent go on


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _applications() -> Path:
    return {
        "darwin": Path.home() / "Library/Application Support",
        "win32": _folder("APPDATA", Path.home() / "AppData/Roaming"),
    }.get(sys.platform) or _folder("XDG_CONFIG_HOME", Path.home() / ".config")


def _claude_desktop() -> Files:
    """Find Claude Desktop's file. On Windows, an MSIX package's own copy takes precedence."""
    name = "Claude/claude_desktop_config.json"
    packages = _folder("LOCALAPPDATA", Path.home() / "AppData/Local").glob("Packages/Claude_*")
    places = [package / "LocalCache/Roaming" / name for package in sorted(packages)]
    places.append(_applications() / name)
    return Files(next(filter(Path.exists, places), places[0]), None)


def _claude_folder() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def _claude_code() -> Files:
    return Files(
        _folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json",
        _claude_folder() / "settings.json",
    )


def _cursor() -> Files:
    return Files(Path.home() / ".cursor/mcp.json", Path.home() / ".cursor/hooks.json")


def _vscode() -> Files:
    hooks = Path.home() / ".copilot/hooks/memory-fts.json"
    return Files(_applications() / "Code/User/mcp.json", hooks)


def _codex() -> Files:
    folder = _folder("CODEX_HOME", Path.home() / ".codex")
    return Files(folder / "config.toml", folder / "hooks.json")


def _gemini() -> Files:
    settings = _folder("GEMINI_CLI_HOME", Path.home()) / ".gemini/settings.json"
    return Files(settings, settings)


def _copilot() -> Files:
    folder = _folder("COPILOT_HOME", Path.home() / ".copilot")
    return Files(folder / "mcp-config.json", folder / "hooks/memory-fts-copilot.json")


def _opencode() -> Files:
    folder = _folder("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"
    places = [folder / "opencode.json", folder / "opencode.jsonc"]
    return Files(next(filter(Path.exists, places), places[0]), folder / "plugins/memory-fts.js")


def _pi() -> Files:
    folder = _folder("PI_CODING_AGENT_DIR", Path.home() / ".pi/agent")
    return Files(folder / "mcp.json", folder / "extensions/memory-fts.js")


def _bearer(prefix: str = "", more: Mapping[str, str] = {}) -> Entry:
    return {"headers": {"Authorization": f"Bearer ${{{prefix}{TOKEN_VARIABLE}}}", **more}}


_CLAUDE_OFF = {OFF_HEADER: f"${{{OFF_VARIABLE}:-0}}"}
# These settings turn off Codex's tools and extras for `learn`. They are passed with `-c`, which
# ignores an unknown feature where `--disable` would fail. `learning.codex_tools` removes the tools
# that remain.
_CODEX_BARE = (
    *(f"features.{name}=false" for name in ("hooks", "plugins", "apps", "memories", "goals")),
    *(f"features.{name}=false" for name in ("shell_tool", "view_image", "image_generation")),
    *(f"features.{name}=false" for name in ("multi_agent", "sleep_tool", "tool_suggest")),
    *(f"features.{name}=false" for name in ("code_mode", "code_mode_only", "code_mode_host")),
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    "skills.include_instructions=false",
    "web_search=disabled",
    "project_doc_max_bytes=0",
    "notify=[]",
)
_COMMON_EVENTS = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "PostToolUse": Moment.FILE,
    "PostToolUseFailure": Moment.FAILURE,
    "PreCompact": Moment.COMPACTION,
}
_ALL = (
    Client("claude-desktop", "Claude Desktop", _claude_desktop, has_folder=False),
    Client(
        "claude-code",
        "Claude Code",
        _claude_code,
        keeps=Keeps(
            _claude_folder,
            ("CLAUDE.md", "rules", "agent-memory", "projects/*/memory"),
            ("projects/*/*.jsonl",),
            True,
            folder_key="autoMemoryDirectory",
        ),
        ask=(
            *("claude", "-p", "--model", "haiku", "--tools", "", "--strict-mcp-config"),
            *("--no-session-persistence", "--settings", '{"disableAllHooks":true}'),
            "--safe-mode",  # no CLAUDE.md, skills or plugins; unlike --bare, it keeps the login
        ),
        folders_key="projects",
        permission_rule="mcp__{server}__{tool}",
        local={"type": "stdio"},
        remote=lambda url: {"type": "http", "url": url, **_bearer(more=_CLAUDE_OFF)},
        most_instructions=2_048,
        add_command=("claude", "mcp", "add-json", "--scope", "user"),
        events={
            "SessionStart": Moment.START,
            "SubagentStart": Moment.SUBAGENT,
            "UserPromptSubmit": Moment.PROMPT,
            "PostToolUse": Moment.FILE,
            "PostToolUseFailure": Moment.FAILURE,
            "SubagentStop": Moment.MESSAGE,
            "Stop": Moment.STOP,
        },
        matchers={"PostToolUse": "Read|Edit|MultiEdit|Write|NotebookEdit|Bash"},
        trust="It runs hooks only in folders that you have trusted.",
        hooks_switch=Switch(
            "hooks",
            ("disableAllHooks",),
            True,
            (".claude/settings.json", ".claude/settings.local.json"),
        ),
        takes_hook_args=True,
        blocks_to_continue=False,
        loads=(
            *("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "projects/*/memory/MEMORY.md"),
            *(".claude/rules/*.md", ".claude/rules/*/*.md"),
        ),
        loads_otherwise="AGENTS.md",
        loads_nested=True,
        follows_mentions=True,
    ),
    Client(
        "cursor",
        "Cursor",
        _cursor,
        restart=", and check in its MCP settings that the server is switched on",
        local={"type": "stdio"},
        remote=lambda url: {"url": url, **_bearer("env:")},
        starts_in_home=True,
        events={
            "sessionStart": Moment.START,
            "beforeSubmitPrompt": Moment.PROMPT,
            "postToolUse": Moment.FILE,
            "postToolUseFailure": Moment.FAILURE,
            "preCompact": Moment.COMPACTION,
            "afterAgentResponse": Moment.MESSAGE,
            "stop": Moment.STOP,
        },
        matchers={"postToolUse": "Read|Write"},
        hooks_version=1,
        handler={},
        groups_handlers=False,
        flat_answers=True,
        shows_messages=False,
        loads=("AGENTS.md", ".cursorrules", ".cursor/rules/*.mdc", ".cursor/rules/*/*.mdc"),
        loads_nested=True,
    ),
    Client(
        "vscode",
        "VS Code",
        _vscode,
        restart=", and trust the server when it asks",
        servers_key="servers",
        local={"type": "stdio"},
        remote=lambda url: {"type": "http", "url": url, **_bearer("env:")},
        events={
            "SessionStart": Moment.START,
            "SubagentStart": Moment.SUBAGENT,
            "UserPromptSubmit": Moment.PROMPT,
        },
        shares_hooks_with="copilot",
        groups_handlers=False,
        reads_top_level=True,
        loads=("AGENTS.md", ".github/copilot-instructions.md", ".github/instructions/*.md"),
        mcp_name="Visual Studio Code",
    ),
    Client(
        "codex",
        "Codex",
        _codex,
        keeps=Keeps(
            lambda: _codex().servers.parent,
            ("AGENTS.md", "memories/MEMORY.md"),
            ("sessions/**/*.jsonl", "archived_sessions/**/*.jsonl"),
        ),
        ask=(
            *("codex", "exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
            *(word for setting in _CODEX_BARE for word in ("-c", setting)),
        ),
        servers_key="mcp_servers",
        shows_tools={"omit_tools_from": ["deferred"]},
        remote=lambda url: {
            "url": url,
            "bearer_token_env_var": TOKEN_VARIABLE,
            "env_http_headers": {OFF_HEADER: OFF_VARIABLE},
        },
        # Otherwise the first request lacks the tools of a server that takes a second to start.
        defaults={"mcp_optional_startup_grace_ms": 5_000},
        headers_key="http_headers",
        passed_on=(OFF_VARIABLE, "CODEX_HOME"),
        fatal_key="required",
        events={
            "SessionStart": Moment.START,
            "SubagentStart": Moment.SUBAGENT,
            "UserPromptSubmit": Moment.PROMPT,
            "PostToolUse": Moment.TOOL,
            "Stop": Moment.STOP,
        },
        trust="It skips new or changed hooks until you trust them, when it asks or with /hooks.",
        hooks_switch=Switch("servers", ("features", "hooks"), False, (".codex/config.toml",)),
        # Without this setting Codex moves context beyond 10,000 bytes to a file.
        # MEMORY_BRIEF_TOKENS already limits the start.
        start_handler={"additionalContextLimit": 0},
        most_characters=None,
        hides_exit_status=True,
        loads=("AGENTS.override.md", "AGENTS.md"),
        loads_only_first=True,
    ),
    Client(
        "gemini",
        "Gemini CLI",
        _gemini,
        keeps=Keeps(
            lambda: _gemini().servers.parent,
            ("GEMINI.md", "tmp/*/memory"),
            ("tmp/*/chats/*.json", "tmp/*/chats/*.jsonl"),
        ),
        restart=", and trust each folder in which it should use memory",
        remote=lambda url: {"httpUrl": url, **_bearer()},
        parses_replies=True,
        events={
            "SessionStart": Moment.START,
            "BeforeAgent": Moment.PROMPT,
            "AfterTool": Moment.TOOL,
            "PreCompress": Moment.COMPACTION,
            "AfterAgent": Moment.STOP,
        },
        matchers={"PreCompress": "manual"},
        hooks_switch=Switch("hooks", ("hooksConfig", "enabled"), False, (".gemini/settings.json",)),
        timeout_units=1000,
        announces_idle_compaction=True,
        escapes_brackets=True,
        briefs_with_prompt=True,
        loads=("GEMINI.md",),
        loads_nested=True,
        follows_mentions=True,
    ),
    Client(
        "copilot",
        "Copilot CLI",
        _copilot,
        keeps=Keeps(
            lambda: _copilot().servers.parent,
            ("copilot-instructions.md",),
            ("session-state/*/events.jsonl",),
        ),
        local={"type": "stdio"},
        remote=lambda url: {"type": "http", "url": url, **_bearer()},
        events=_COMMON_EVENTS,
        shares_hooks_with="vscode",
        own_variable="COPILOT_CLI",
        groups_handlers=False,
        reads_top_level=True,
        shows_messages=False,
        prompt_races_start=True,
        loads=(
            "AGENTS.md",
            "CLAUDE.md",
            "GEMINI.md",
            "copilot-instructions.md",
            ".github/copilot-instructions.md",
            ".github/instructions/*.md",
        ),
    ),
    Client(
        "opencode",
        "OpenCode",
        _opencode,
        keeps=Keeps(
            lambda: _folder("XDG_DATA_HOME", Path.home() / ".local/share") / "opencode",
            ("AGENTS.md",),
            ("opencode.db",),
            notes_folder=lambda: _opencode().servers.parent,
        ),
        servers_key="mcp",
        local={"type": "local"},
        variables_key="environment",
        lists_command=True,
        evaluates=r"\{file:",
        remote=lambda url: {
            "type": "remote",
            "url": url,
            "headers": {"Authorization": f"Bearer {{env:{TOKEN_VARIABLE}}}"},
        },
        events=_COMMON_EVENTS | {"SubagentStart": Moment.SUBAGENT},
        script="opencode.js",
        most_characters=None,
        shows_messages=False,
        loads=("AGENTS.md",),
        loads_otherwise="CLAUDE.md",
        loads_nested=True,
    ),
    Client(
        "pi",
        "Pi",
        _pi,
        keeps=Keeps(lambda: _pi().servers.parent, ("AGENTS.md",), ("sessions/*/*.jsonl",)),
        ask=(
            *("pi", "-p", "--provider", "{provider}", "--model", "{model}", "--no-session"),
            *("--no-tools", "--no-extensions", "--no-mcp", "--no-skills", "--no-context-files"),
        ),
        shows_tools={"exposure": "direct"},
        evaluates="^!",
        remote=lambda url: {"url": url, **_bearer()},
        events=_COMMON_EVENTS,
        script="pi.js",
        most_characters=None,
        shows_messages=False,
        loads=("AGENTS.md",),
        loads_otherwise="CLAUDE.md",
    ),
)
CLIENTS = {client.name: client for client in _ALL}


def homes() -> list[Path]:
    """List the clients' configuration folders, both as named and with symlinks resolved."""
    folders = [*(c.keeps.home() for c in _ALL if c.keeps), _cursor().servers.parent]
    return [*folders, *map(Path, map(os.path.realpath, folders))]


def home_of(folder: Path) -> Path | None:
    """Return the client's configuration folder that contains `folder`, or None.

    Paths are compared both as named and with symlinks resolved, since dotfiles are often linked.
    """
    spellings = [Path(spell(folder)) for spell in (os.path.abspath, os.path.realpath)]
    return next((home for home in homes() for s in spellings if s.is_relative_to(home)), None)


def greeting_as(mcp_name: str) -> Client | None:
    """Find the client that introduces itself with this name in the MCP handshake."""
    return next((c for c in _ALL if re.match(rf"{c.mcp_name or c.name}(?![a-z])", mcp_name)), None)


def named(name: str) -> Client:
    if name not in CLIENTS:
        raise InvalidInputError(f"The client must be one of {', '.join(CLIENTS)}.")
    return CLIENTS[name]
