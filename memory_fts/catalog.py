"""The catalog of supported clients: one record for each, with all that differs between them."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .core.errors import InvalidInputError
from .settings import OFF_HEADER, OFF_VARIABLE

Entry = dict[str, object]

TOKEN_VARIABLE = "MEMORY_TOKEN"
# With the value "hook", this header tells a remote server to leave the session's start to a hook.
START_HEADER = "Memory-Start"
# A client calls this tool of the server for its hooks. It is not listed, so no agent sees it.
HOOK_TOOL = "hook"


class Moment(Enum):
    """The kinds of hook event, onto which each client's own event names are mapped."""

    START = auto()
    SUBAGENT = auto()  # a subagent starts, with a context of its own
    PROMPT = auto()
    FAILURE = auto()  # a tool has failed
    TOOL = auto()  # a tool has ended, and its response shows if this is a FAILURE or a FILE
    FILE = auto()  # a tool has opened or edited a file
    COMPACTION = auto()  # the context is about to be compacted, and no START will follow
    MESSAGE = auto()  # the agent said something
    STOP = auto()  # the agent has ended its turn


class Files(NamedTuple):
    """The configuration files in which a client lists its MCP servers and its hooks."""

    servers: Path
    hooks: Path | None  # For a client that has a `script`, this is the script's path.


class Switch(NamedTuple):
    """A client's setting that turns all of its hooks off."""

    keys: tuple[str, ...]  # the path of keys that leads to the setting
    off: bool  # the value that switches the hooks off
    project_files: tuple[str, ...]  # These override the user's file, and the last one wins.
    in_servers_file: bool = False  # The user sets it beside the servers, and not the hooks.


class History(NamedTuple):
    """Where a client keeps its notes files and transcripts. Patterns are relative to `folder`."""

    folder: Callable[[], Path]
    notes: tuple[str, ...]  # files, or folders of them
    transcripts: tuple[str, ...]
    is_followed: bool = False  # Its notes files are imported again when they change.
    folder_key: str = ""  # the setting by which the user moves its notes elsewhere
    notes_folder: Callable[[], Path] | None = None  # set if the notes are not under `folder`

    def home(self) -> Path:
        """Return the folder that holds the user's global instruction files, such as AGENTS.md."""
        return (self.notes_folder or self.folder)()


class Client(NamedTuple):
    """One client: where its files are, how `setup` configures it, and how its hooks behave."""

    name: str
    title: str
    files: Callable[[], Files]  # finds the user's files, following the client's variables
    restart: str = ""  # text that `setup` appends to "Restart CLIENT"
    history: History | None = None
    handshake_name: str = ""  # the start of its name in the MCP handshake, if that is not `name`
    # This command sends its standard input to the client's model, with no tools, hooks or saved
    # session. `learn` runs it, filling in {provider} and {model} from the session.
    ask: tuple[str, ...] = ()

    # These fields describe our server's entry in the client's configuration.
    servers_key: str = "mcpServers"
    folders_key: str = ""  # the key under which the same file has per-folder settings and servers
    project_file: str = ""  # A server in this file overrides the user's server of the same name.
    local: Mapping[str, object] = {}  # the fields of a local server's entry, besides the command
    remote: Callable[[str], Entry] | None = None  # builds the entry for a URL, without the token
    loads_early: Mapping[str, object] = {}  # fields without which the first turn may lack our tools
    shows_tools: Mapping[str, object] = {}  # fields without which the model never sees our tools
    defaults: Mapping[str, object] = {}  # top-level settings to add, unless the user has set them
    variables_key: str = "env"
    headers_key: str = "headers"
    fatal_key: str | None = None  # the field that stops sessions from starting if the server fails
    lists_command: bool = False  # The program and its arguments are one list.
    evaluates: str = ""  # a regex for variable values that the client would run, or read as a file
    passed_on: tuple[str, ...] = ()  # the user's variables that the client must be told to pass on
    add_command: tuple[str, ...] = ()  # adds a server, if the file is not meant for editing by hand
    has_folder: bool = True  # The client has a working folder, in which `auto` can find a project.
    starts_in_home: bool = False  # It starts servers in the home folder, and not the project's.
    permission_rule: str = ""  # the template of a rule, in the hooks' file, that allows one tool
    most_instructions: int | None = None  # The client cuts a server's instructions at this length.
    parses_replies: bool = False  # The client parses a reply as JSON, and fails on a list.

    # These fields describe our hooks' entries in the client's configuration.
    events: Mapping[str, Moment] = {}
    matchers: Mapping[str, str] = {}  # by event, the tools or triggers for which its hook runs
    script: str = ""  # a plugin in clients/scripts that sends events, in place of a hooks' file
    shares_hooks_with: str = ""  # another client that also runs this client's hooks
    own_variable: str = ""  # a variable that this client sets and `shares_hooks_with` does not
    trust: str = ""  # what the user must do before the hooks run
    hooks_switch: Switch | None = None
    hooks_defaults: Mapping[str, object] = {}  # like `defaults`, for the hooks' file
    handler: Mapping[str, object] = {"type": "command"}  # the fixed fields of a command hook
    start_handler: Mapping[str, object] = {}  # extra fields for the hooks that give the index
    groups_handlers: bool = True  # Each handler is wrapped in an object with the key `hooks`.
    takes_hook_args: bool = False  # A hook may list its arguments, and then needs no shell.
    timeout_units: int = 1  # the client's timeout units per second

    # These fields describe the hooks that call the running server's tool `hook`, so that no process
    # has to start and load the model. The client fills in the event's fields that a hook names.
    common_fields: str = ""  # the fields of every event
    sent_fields: Mapping[Moment, str] = {}  # further fields, for each event that the server answers
    local_fields: Mapping[Moment, str] = {}  # further fields that only a local server gets
    thread_key: str = ""  # the key in a call's `_meta` that holds the subagent's or session's id

    # These fields describe the events that the client sends and the answers that it takes.
    most_characters: int | None = 10_000  # The client cuts one hook's context at this length.
    hides_exit_status: bool = False  # Events have a command's output but not its exit status.
    announces_idle_compaction: bool = False  # It sends COMPACTION even when it compacts nothing.
    flat_answers: bool = False  # Answers have no `hookSpecificOutput` around them.
    reads_top_level: bool = False  # `additionalContext` must be outside `hookSpecificOutput` too.
    shows_messages: bool = True  # The client shows an answer's `systemMessage` to the user.
    escapes_brackets: bool = False  # The client turns < and > in our text into HTML entities.
    blocks_to_continue: bool = True  # Only a "block" decision at STOP makes the agent go on.
    # The start is given with the first prompt, since context from the start event would cost the
    # client its first request.
    starts_with_prompt: bool = False
    # The start and prompt hooks run at the same time, so whichever comes first gives the start.
    prompt_races_start: bool = False

    # These fields describe the instruction files, such as CLAUDE.md, that it loads by itself.
    loads: tuple[str, ...] = ()  # their glob patterns
    loads_otherwise: str = ""  # the file that it loads instead if a project lacks `loads[0]`
    loads_only_first: bool = False  # In each folder, only the first of `loads` that exists counts.
    loads_nested: bool = False  # It also loads those below its working folder, once it works there.
    follows_mentions: bool = False  # It also loads the files that they name as @path.


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


_claude = partial(_folder, "CLAUDE_CONFIG_DIR", "~/.claude")
_codex = partial(_folder, "CODEX_HOME", "~/.codex")
_copilot = partial(_folder, "COPILOT_HOME", "~/.copilot")
_pi = partial(_folder, "PI_CODING_AGENT_DIR", "~/.pi/agent")


def _gemini() -> Path:
    return _folder("GEMINI_CLI_HOME", "~") / ".gemini"


def _opencode() -> Path:
    return _folder("XDG_CONFIG_HOME", "~/.config") / "opencode"


def _applications() -> Path:
    """Return the folder in which desktop applications keep their settings."""
    return {
        "darwin": Path.home() / "Library/Application Support",
        "win32": _folder("APPDATA", "~/AppData/Roaming"),
    }.get(sys.platform) or _folder("XDG_CONFIG_HOME", "~/.config")


def _first_existing(*places: Path) -> Path:
    return next(filter(Path.exists, places), places[0])


def _claude_desktop() -> Files:
    """Find Claude Desktop's configuration file, preferring a Windows MSIX package's own copy."""
    name = "Claude/claude_desktop_config.json"
    packages = _folder("LOCALAPPDATA", "~/AppData/Local").glob("Packages/Claude_*")
    copies = [package / "LocalCache/Roaming" / name for package in sorted(packages)]
    return Files(_first_existing(*copies, _applications() / name), None)


def _bearer(prefix: str = "", more: Mapping[str, str] = {}) -> Entry:
    """Return the header through which a client sends the token from its environment."""
    return {"headers": {"Authorization": f"Bearer ${{{prefix}{TOKEN_VARIABLE}}}", **more}}


_CLAUDE_OFF = {OFF_HEADER: f"${{{OFF_VARIABLE}:-0}}"}
# These settings turn off Codex's tools and extras for `learn`. They are passed with `-c`, which
# ignores an unknown feature where `--disable` would fail. `learning.model_command` removes the
# tools that remain.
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
        lambda: Files(
            _folder("CLAUDE_CONFIG_DIR", "~") / ".claude.json", _claude() / "settings.json"
        ),
        history=History(
            _claude,
            ("CLAUDE.md", "rules", "agent-memory", "projects/*/memory"),
            ("projects/*/*.jsonl",),
            is_followed=True,
            folder_key="autoMemoryDirectory",
        ),
        ask=(
            *("claude", "-p", "--model", "haiku", "--tools", "", "--strict-mcp-config"),
            *("--no-session-persistence", "--settings", '{"disableAllHooks":true}'),
            "--safe-mode",  # no CLAUDE.md, skills or plugins; unlike --bare, it keeps the login
        ),
        folders_key="projects",
        project_file=".mcp.json",
        # This puts the tools in the model's first request.
        loads_early={"alwaysLoad": True},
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
            ("disableAllHooks",), True, (".claude/settings.json", ".claude/settings.local.json")
        ),
        common_fields="hook_event_name session_id agent_id cwd transcript_path",
        # Claude Code refuses to call a server at SessionStart.
        sent_fields={
            Moment.SUBAGENT: "agent_type",
            Moment.PROMPT: "prompt",
            Moment.FAILURE: "tool_name tool_input.command error is_interrupt",
            # The rest of `tool_input` is left out, since it holds the text that was written.
            Moment.FILE: "tool_name tool_input.file_path tool_input.notebook_path "
            "tool_input.command",
            Moment.MESSAGE: "agent_transcript_path last_assistant_message",
            Moment.STOP: "last_assistant_message stop_hook_active",
        },
        # A pipe hides a command's exit status, so only its output shows that it failed.
        local_fields={Moment.FILE: "tool_response.stdout"},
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
        lambda: Files(Path.home() / ".cursor/mcp.json", Path.home() / ".cursor/hooks.json"),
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
        hooks_defaults={"version": 1},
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
        lambda: Files(
            _applications() / "Code/User/mcp.json", Path.home() / ".copilot/hooks/memory-fts.json"
        ),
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
        handshake_name="Visual Studio Code",
    ),
    Client(
        "codex",
        "Codex",
        lambda: Files(_codex() / "config.toml", _codex() / "hooks.json"),
        history=History(
            _codex,
            ("AGENTS.md", "memories/MEMORY.md"),
            ("sessions/**/*.jsonl", "archived_sessions/**/*.jsonl"),
        ),
        ask=(
            *("codex", "exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
            *(word for setting in _CODEX_BARE for word in ("-c", setting)),
        ),
        servers_key="mcp_servers",
        project_file=".codex/config.toml",
        # This puts the tools in the model's first request, and not behind a search for tools.
        shows_tools={"omit_tools_from": ["deferred"]},
        remote=lambda url: {
            "url": url,
            "bearer_token_env_var": TOKEN_VARIABLE,
            "env_http_headers": {OFF_HEADER: OFF_VARIABLE},
        },
        # Codex then waits 5 seconds for a server's tools instead of one. The first request lacks
        # the tools of a server that is late.
        defaults={"mcp_optional_startup_grace_ms": 5_000},
        headers_key="http_headers",
        # Codex gives a server few variables, so `env_vars` must pass on MEMORY_OFF and CODEX_HOME.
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
        hooks_switch=Switch(
            ("features", "hooks"), False, (".codex/config.toml",), in_servers_file=True
        ),
        # Codex fails a hook that names a field which the event lacks, and most lack `agent_id`.
        common_fields="hook_event_name session_id cwd transcript_path",
        sent_fields={
            Moment.START: "source",
            Moment.SUBAGENT: "agent_id agent_type",
            Moment.PROMPT: "prompt",
            Moment.TOOL: "tool_name tool_use_id tool_input tool_response",
        },
        thread_key="threadId",
        # This lets the whole index through, where Codex would move all beyond 10,000 bytes to a
        # file. MEMORY_BRIEF_TOKENS already limits the start.
        start_handler={"additionalContextLimit": 0},
        most_characters=None,
        hides_exit_status=True,
        loads=("AGENTS.override.md", "AGENTS.md"),
        loads_only_first=True,
    ),
    Client(
        "gemini",
        "Gemini CLI",
        lambda: Files(_gemini() / "settings.json", _gemini() / "settings.json"),
        history=History(
            _gemini, ("GEMINI.md", "tmp/*/memory"), ("tmp/*/chats/*.json", "tmp/*/chats/*.jsonl")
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
        hooks_switch=Switch(("hooksConfig", "enabled"), False, (".gemini/settings.json",)),
        timeout_units=1000,
        announces_idle_compaction=True,
        escapes_brackets=True,
        starts_with_prompt=True,
        loads=("GEMINI.md",),
        loads_nested=True,
        follows_mentions=True,
    ),
    Client(
        "copilot",
        "Copilot CLI",
        lambda: Files(_copilot() / "mcp-config.json", _copilot() / "hooks/memory-fts-copilot.json"),
        history=History(_copilot, ("copilot-instructions.md",), ("session-state/*/events.jsonl",)),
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
        lambda: Files(
            _first_existing(_opencode() / "opencode.json", _opencode() / "opencode.jsonc"),
            _opencode() / "plugins/memory-fts.js",
        ),
        history=History(
            lambda: _folder("XDG_DATA_HOME", "~/.local/share") / "opencode",
            ("AGENTS.md",),
            ("opencode.db",),
            notes_folder=_opencode,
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
        lambda: Files(_pi() / "mcp.json", _pi() / "extensions/memory-fts.js"),
        history=History(_pi, ("AGENTS.md",), ("sessions/*/*.jsonl",)),
        ask=(
            *("pi", "-p", "--provider", "{provider}", "--model", "{model}", "--no-session"),
            *("--no-tools", "--no-extensions", "--no-mcp", "--no-skills", "--no-context-files"),
        ),
        # This puts the tools in the model's first request.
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
    folders = [*(c.history.home() for c in _ALL if c.history), Path.home() / ".cursor"]
    return [*folders, *map(Path, map(os.path.realpath, folders))]


def home_of(folder: Path) -> Path | None:
    """Return the client's configuration folder that contains `folder`, or None.

    Paths are compared both as named and with symlinks resolved, since dotfiles are often linked.
    """
    spellings = [Path(spell(folder)) for spell in (os.path.abspath, os.path.realpath)]
    return next((home for home in homes() for s in spellings if s.is_relative_to(home)), None)


def by_handshake_name(handshake_name: str) -> Client | None:
    """Find the client that introduces itself with this name in the MCP handshake."""
    return next(
        (c for c in _ALL if re.match(rf"{c.handshake_name or c.name}(?![a-z])", handshake_name)),
        None,
    )


def named(name: str) -> Client:
    """Return the client with this name, or raise an error that lists the known ones."""
    if name not in CLIENTS:
        raise InvalidInputError(f"The client must be one of {', '.join(CLIENTS)}.")
    return CLIENTS[name]
