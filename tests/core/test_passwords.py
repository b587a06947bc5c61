"""Passwords and private text are kept out of stores, hooks, imports and shared data."""

import json

import pytest

from memory_fts import InvalidInputError
from memory_fts.core.credentials import REDACTED, find, redact, safe
from memory_fts.core.results import PRIVATE_TEXT, PROJECT_IS_OFF
from memory_fts.hooks import query_extraction
from memory_fts.importing.formats import turns
from memory_fts.sync import folder_files

from ..clients.test_hooks import PROMPT, asked, told
from ..helpers import exported, fill, found, open_store, query
from ..importing.loading import bring_in, current, held, lines, write
from ..importing.test_conversations import TIME, claude_line

PASSWORD = "Xk29" + "fjq8"
WEBHOOK = "https://hooks.slack.com/services/T01AB2CD3/B04EF5GH6/" + PASSWORD * 3


@pytest.mark.parametrize(
    "form",
    [
        "postgres://app:{}@db.acme.io/shop",
        "redis://:{}@cache:6379",
        "https://ada:p@{}@git.example.com",
        "Set DB_PASSWORD={}.",
        "export SMTP_PASS='{} and more'",
        "PGPASSWORD={} psql",
        '{{"apiKey":"{}"}}',
        "password: {}",
        'client_secret = "{}"',
    ],
)
def test_storing_a_password_is_refused_and_redaction_removes_it(store, form):
    text = form.format(PASSWORD)
    with pytest.raises(InvalidInputError, match="looks like a password") as error:
        store.store(text)
    assert PASSWORD not in str(error.value) + redact(text) and find(redact(text)) is None


@pytest.mark.parametrize(
    "text",
    [
        *("token = get_token()", "token = tokens[0]", "password = self.password2", "PWD=/srv/a1"),
        *("DB_PASSWORD=$SECRET1", "DB_PASSWORD=${A1}", "DB_PASSWORD=<password>", "API_KEY=..."),
        *("DB_PASSWORD=changeme", "TOKEN=os.environ['T1']", "TOKEN=$(cat t1)", "max_tokens=100000"),
        *("postgres://app:PASSWORD@host", "postgres://app:${PW}@db", "http://host:80/a@b"),
        *("The password: whatever you chose", "if token == other123:", "secret = sha256_digest"),
    ],
)
def test_placeholders_variables_and_code_pass(text):
    assert find(text) is None


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <PRIVATE>x\ny</Private>b<private>z</private>", "a b"),
        ("a <private>x", "a "),
        ("a <private>x<private>y</private>z</private>b", "a b"),
        ("Use `<private>` tags<private>x</private>", "Use `<private>` tags"),
        (f"DB_PASSWORD=<private>x</private>{PASSWORD}", f"DB_PASSWORD={REDACTED}"),
    ],
)
def test_private_text_is_dropped(text, kept):
    assert safe(text) == kept


@pytest.mark.parametrize(
    "secret",
    [WEBHOOK, f"<private>{PASSWORD}", f"{'. ' * 15_000}<private>{'. ' * 15_000}{PASSWORD}"],
    ids=["webhook", "unclosed", "long"],
)
def test_hooks_keep_no_secret_wherever_the_text_is_cut(store, secret):
    store.store(PROMPT)
    asked(store, f"{PROMPT} {secret}", capture=True)
    told(store, "Stop", last_assistant_message=f"Still failing: {secret}", capture=True)
    assert store.activity()
    files = store.path.parent.glob(f"{store.path.name}*")
    assert not any(PASSWORD.encode() in file.read_bytes() for file in files if file.is_file())
    assert PASSWORD not in query_extraction.of_failure(f"curl {secret}", f"error: {secret}")


def test_a_followed_notes_file_is_redacted_and_a_manual_import_is_refused(store, tmp_path):
    note = write(tmp_path / "notes/db.md", f"- Always use postgres://app:{PASSWORD}@db")
    with pytest.raises(InvalidInputError, match="password in a URL"):
        store.import_file(note)
    [report] = store.follow([str(note.parent)])
    assert report["redacted"] == 1
    assert current(store) == [f"db: Always use postgres://app:{REDACTED}@db"]


def test_imports_drop_private_text_and_say_so(store):
    note = "- One\n\n<private>\n# Pay\n- zq\n</private>\n\n- Two"
    said = lines(claude_line(1, "user", "Hi <private>zq"), claude_line(2, "user", "<private>zq"))
    assert bring_in(store, "notes.md", note)["skipped_kinds"] == {PRIVATE_TEXT: 1}
    assert bring_in(store, "diary.md", "<private>zq")["imported"] == 0
    assert bring_in(store, "s.jsonl", said)["skipped_kinds"] == {PRIVATE_TEXT: 2}
    records = lines({"content": "Three <private>zq", "tags": ["<private>zq"]})
    report = bring_in(store, "r.jsonl", records + '{"content": "<private>zq"}', skip_invalid=True)
    assert "all <private>" in report["problems"][0] and "<private>" in report["warnings"][0]
    assert sorted(current(store)) == ["Hi", "One", "Three", "Two"] and "zq" not in exported(store)


def test_a_turn_that_a_release_kept_in_clear_is_replaced(path):
    said = f"Use DB_PASSWORD={PASSWORD} <private>zq"
    message = turns.Message(turns.Conversation("claude-code", "s1"), "", "u1", TIME, "user", said)
    [old_id] = message._pieces(said)
    old = {"id": old_id}
    with open_store(path) as store:
        fill(store, [old | {"content": "x", "source_type": "conversation"}])
        query(path, "UPDATE memories SET content = ?, source_id = 'claude-code:s1'", said)
        store.import_file(write(path.with_name("s.jsonl"), lines(claude_line(1, "user", said))))
        assert current(store) == [f"Use DB_PASSWORD={REDACTED}"]


@pytest.mark.parametrize("way", ["export", "store", "folder"])
def test_a_password_stored_by_a_release_is_kept_but_not_passed_on(store, tmp_path, way):
    text = f"Deploy with DB_PASSWORD={PASSWORD}"
    with open_store(tmp_path / "old.db", allow_secrets=True) as old:
        memory = old.store(text, project="shop")
        old.feedback(memory.id, True, context=text)
        export, records = write(tmp_path / "old.jsonl", exported(old)), held(old)
    if way == "folder":
        folder_files.write(tmp_path / "own/other/x.jsonl", folder_files.Header(None, []), records)
        store.sync(tmp_path / "own")
    else:
        store.import_file(export if way == "export" else tmp_path / "old.db")
    assert found(store) == [text] and memory.id in json.dumps(store.doctor()["faults"])
    assert memory.id in store.sync(tmp_path / "team", project="shop")["warnings"][0]
    assert not any(PASSWORD in file.read_text() for file in tmp_path.glob("team/**/*.jsonl"))
    assert found(store.restricted(project="shop", author="bob"), "deploy") == []


def test_a_project_that_is_off_is_left_out_and_counted(store, tmp_path):
    projects = tmp_path / "claude/projects"
    for number, name in enumerate(["shop", "blog"]):
        (tmp_path / name / ".git").mkdir(parents=True)
        line = claude_line(number, "user", f"About {name}", cwd=str(tmp_path / name))
        write(projects / f"-{name}/s.jsonl", lines(line | {"sessionId": name}))
        write(projects / f"-{name}/memory/notes.md", f"- Note of {name}")
    store.turn_project_off("shop")
    reports = store.follow([f"{projects}/*/memory"])
    assert [report["skipped_kinds"] for report in reports] == [{}, {PROJECT_IS_OFF: 1}]
    assert store.import_file(projects)["skipped_kinds"] == {PROJECT_IS_OFF: 2}
    assert sorted(current(store)) == ["About blog", "Note of blog"]
    store.turn_project_on("shop")
    store.follow()
    store.turn_project_off("shop")
    store.import_file(projects)
    assert "Note of shop" in current(store)


def test_restoring_a_source_skips_memories_that_were_forgotten_individually(store):
    sources = bring_in(store, "notes.md", "- Never push\n- Always test")["sources"]
    store.forget(store.recall("push")[0].id)
    for _ in range(2):
        assert store.forget_source(sources) == 1
        store.follow([])
        assert store.restore_source(sources) == 1 and current(store) == ["Always test"]
