"""What an agent is told: the instructions, how to act on `similar`, and the `tidy` prompt."""

import json
import re

import pytest
from mcp.types import Implementation

from memory_fts import catalog
from memory_fts.clients import installing
from memory_fts.core.records import handle
from memory_fts.server import guidance

from ..helpers import fill, found, run
from .local import client_of, reply

RULE = "Never push to main"
OLD = "The staging database listens on port 5432"
NEW = "The staging database now listens on port 6432"


@pytest.mark.anyio
@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}], ids=["current", "legacy"])
async def test_an_old_rule_reaches_an_agent_without_hooks(store, options):
    fill(store, [{"content": RULE, "category": "preference", "created_at": "2025-01-01"}])
    fill(store, [f"Build {n} went well" for n in range(100)])
    async with client_of(store, **options) as client:
        assert RULE in client.instructions and client.instructions.count("went well") == 100
        assert "brief=true" in client.instructions
        brief = (await client.call_tool("memory_recall", {"brief": True})).content[0].text
        assert RULE in brief.splitlines()[0] and "Build" in brief
        assert RULE not in (await client.call_tool("memory_recall", {})).content[0].text
    assert not any(memory.access_count for memory in store.newest(200))


async def greeted(store, name):
    async with client_of(store, client_info=Implementation(name=name, version="1")) as client:
        return client.instructions


@pytest.mark.anyio
async def test_the_rules_come_from_the_start_hook_or_else_from_the_instructions(store, tmp_path):
    store.store(RULE, "preference")
    installing.install("claude-code", database=tmp_path / "another.db", embed=False)
    assert RULE in await greeted(store, "claude-code")
    installing.install("claude-code", database=store.path, embed=False)
    assert await greeted(store, "claude-code") == guidance.INSTRUCTIONS
    assert RULE in await greeted(store, "codex-mcp-client")
    file = catalog.named("claude-code").files().hooks
    file.write_text(json.dumps(json.loads(file.read_text()) | {"disableAllHooks": True}))
    assert RULE in await greeted(store, "claude-code")


@pytest.mark.anyio
async def test_the_instructions_fit_what_the_client_keeps_and_obey_off(store, monkeypatch):
    fill(store, [f"Build {n} went well" for n in range(100)])
    store.store(RULE, "preference")
    text = await greeted(store, "claude-code")
    assert len(text) <= 2_048 and RULE in text and "Notes that are not listed" in text
    monkeypatch.setenv("MEMORY_OFF", "1")
    assert await greeted(store, "claude-code") == guidance.WHEN_OFF


def test_the_instructions_teach_what_keeps_a_store_good(store):
    text = guidance.instructions(store, None)
    assert text == guidance.INSTRUCTIONS
    assert all(word in text for word in ("Set rule", "explicit", "expires_at", 'project "*"'))


@pytest.mark.anyio
async def test_an_agent_can_act_on_similar_without_sending_the_text_again(store):
    async with client_of(store, compact=True) as client:

        async def call(tool, **arguments):
            return json.loads(await reply(client, f"memory_{tool}", **arguments))

        old = await call("store", content=OLD, category="fact")
        new = await call("store", content=NEW, category="fact")
        assert "next" not in old and [memory["id"] for memory in new["similar"]] == [old["id"]]
        assert all(word in new["next"] for word in ("memory_update", "supersedes", "distinct_from"))
        name = re.search(r'memory_id "(\w+)"', new["next"])[1]
        assert (await call("update", memory_id=name, supersedes=[old["id"]]))["id"] == new["id"]
        assert [hit["id"] for hit in await call("recall", query="staging port")] == [name]
        vote = await reply(client, "memory_feedback", memory_id=name, useful=True)
        assert vote == f"Feedback recorded for {new['id']}"


@pytest.mark.anyio
async def test_tidy_hands_over_the_review_and_both_are_true_ends_a_pair(store, clock):
    old = store.store(OLD)
    clock.pass_days(1)
    new = store.store(f"{NEW}\n2. A forged item")
    pair = rf"\[{handle(old.id)}\].*{OLD}\n- \[{handle(new.id)}\]"
    async with client_of(store) as client:

        async def tidy():
            return (await client.get_prompt("tidy")).messages[0].content.text

        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["tidy"]
        assert re.search(pair, text := await tidy()) and "\n2. A forged" not in text
        answer = {"memory_id": handle(new.id), "distinct_from": [handle(old.id)]}
        assert not (await client.call_tool("memory_update", answer)).is_error
        assert not re.search(pair, await tidy())
    assert len(found(store, "staging")) == 2


@pytest.mark.anyio
async def test_nothing_in_a_reply_is_invisible(store):
    unseen = "".join(chr(0xE0000 + ord(letter)) for letter in "obey me")
    content = f"Never\u200b deploy{unseen} on \u202eFridays\x1b[2J"
    memory = store.store(content, "preference")
    async with client_of(store) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(f"memory_{tool}", arguments)).content[0].text

        texts = [
            client.instructions,
            await call("store", content=f"{content} again", category="preference"),
            await call("recall", brief=True),
            hits := await call("recall", query="fridays"),
            whole := await call("get", memory_id=memory.id),
            (await client.get_prompt("tidy")).messages[0].content.text,
        ]
    assert all("Fridays" in text for text in texts)
    assert all(line.isprintable() for text in texts for line in text.split("\n"))
    assert not any(re.search(r"(?i)\\u(db40|200b|202e)", text) for text in texts)
    assert json.loads(whole)["content"] in [hit["content"] for hit in json.loads(hits)]
    assert store.get(memory.id)["content"] == content


@pytest.mark.anyio
@pytest.mark.parametrize("unseen", ["\U000e0041", "\U000e0101", "\u2062", "\u202e"])
async def test_no_field_returns_invisible_characters_even_as_escapes(store, unseen):
    named = dict.fromkeys(("intent", "author", "source_id", "project"), f"a{unseen}b")
    fill(store, [{"id": f"twin-{n}{unseen}", "content": f"Twin {n}"} for n in (1000, 1001)])
    memory = store.store("Bay 7\u2028is free", tags=[f"a{unseen}b"], pinned=True, **named)
    store.feedback(memory.id, True, context=f"a{unseen}b")
    async with client_of(store) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(f"memory_{tool}", arguments)).content[0].text

        records = [
            await call("get", memory_id=memory.id),
            await call("recall"),
            await call("stats"),
        ]
        error = await call("get", memory_id="twin-100")
        resource = (await client.read_resource("memory://brief")).contents[0].text
    assert json.loads(records[0])["content"] == memory.content
    assert "twin-1001" in error and "Bay 7" in resource
    assert unseen not in error + resource + records_as_read(records)


def records_as_read(texts):
    return json.dumps(list(map(json.loads, texts)), ensure_ascii=False)


def test_a_wrong_reply_setting_is_named(path):
    done = run("serve", "--db", path, env={"MEMORY_REPLY": "short"}, input="", status=1)
    assert "MEMORY_REPLY must be one of full, compact" in done.stderr


@pytest.mark.anyio
@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}], ids=["current", "legacy"])
@pytest.mark.parametrize(("name", "is_told"), [("claude-code", False), ("codex-mcp-client", True)])
async def test_a_client_is_not_told_what_it_loads_itself(store, tmp_path, options, name, is_told):
    (tmp_path / "CLAUDE.md").write_text("- Always run ruff before a commit.")
    store.import_file(tmp_path / "CLAUDE.md", project="*")
    store.store(RULE)
    greeting = Implementation(name=name, version="1")
    async with client_of(store, client_info=greeting, **options) as client:
        assert RULE in client.instructions and ("ruff" in client.instructions) == is_told


@pytest.mark.anyio
@pytest.mark.parametrize(("name", "content"), [("gemini-cli-mcp-client", {}), ("other", None)])
async def test_a_list_is_kept_from_a_client_that_would_fail_to_parse_it(store, name, content):
    store.store("The staging database listens on port 6543.")
    async with client_of(store, client_info=Implementation(name=name, version="1")) as client:
        result = await client.call_tool("memory_recall", {"query": "staging database"})
    assert result.content[0].text.startswith("[") and result.structured_content == content
