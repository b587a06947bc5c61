"""Files as they really come: odd headers, other encodings, pipes and huge ones."""

import io
import json
import subprocess

import pytest
from click.testing import CliRunner

from memory_fts import InvalidInputError
from memory_fts.cli import cli
from memory_fts.importing import duplicates, pipeline

from ..helpers import exported, fill, open_store, posix_only, python
from .loading import bring_in, current, held, lines, write


def run_import(store, *arguments, input=None):
    done = CliRunner().invoke(cli, ["import", *arguments, "--db", str(store.path)], input)
    assert done.exit_code == 0, done.output
    return done


@pytest.mark.parametrize(
    ("name", "text", "memories"),
    [
        ("a.csv", "memory,tags\nfirst,seo\nsecond,content\nthird,blog\n", "first second third"),
        ("a.csv", 'text,tags\nfirst,"marketing, content, seo"\nsecond,x\n', "first second"),
        ("a.csv", "memory,kind\nfirst,a\ncontent,tags\n", "first content"),
        ("a.csv", "memory\nfirst\ncontent\nthird\n", "first content third"),
        ("a.csv", "Memory\n\ncontent,tags\nfirst,x\n", "first"),
        ("a.csv", "Mine, 2026\n\ncontent,who\nfirst,x\n", "first"),
        ("a.csv", "Mine\nOf 2026\n\nmemory\nfirst\n", "first"),
        ("a.txt", "content,who\nfirst,x\n", "first"),
        ("a.txt", "first\n\nMemory\n\nthird\n", "first Memory third"),
        ("a.txt", "Memory\n\nsecond\n", "Memory second"),
        ("a.txt", "first\n\nseo,content,blog\n", "first seo,content,blog"),
        ("a.jsonl", lines(*({"content": n, "relations": []} for n in "ab")), "a b"),
        ("a.json", '{\n"relations": [],\n"content": "first"\n}', "first"),
        ("a.json", '{"results": {"results": [{"memory": "first"}]}}', "first"),
        ("a.json", '{"memories": [{"content": "NaN,]", "score": 0.5}\n]\n}', "NaN,]"),
        ("a.json", '[{"content": "first", "n": 123456789012345678901234567890}]', "first"),
    ],
)
def test_data_is_not_mistaken_for_a_header_or_a_key(store, name, text, memories):
    bring_in(store, name, text)
    assert current(store) == memories.split()


def test_a_table_without_a_column_of_text_has_no_header_further_down(store):
    with pytest.raises(InvalidInputError, match="no `content` column"):
        bring_in(store, "a.csv", "name,kind\nAda,text\nBob,note\n")


@pytest.mark.parametrize("rest", ['{"content": NaN}]', "]", '"\\udc00"]', '{"content": "cut'])
def test_broken_json_is_named_by_line(store, rest):
    with pytest.raises(InvalidInputError, match="line 2: not valid JSON"):
        bring_in(store, "a.json", '[{"content": "first"},\n' + rest)
    assert held(store) == []


@pytest.mark.parametrize(
    "text",
    [
        '{"content": "a"}',
        '[\n{"content": "a"}]',
        lines(*[{"content": "a"}] * 2),
        "memory\na",
        "- a",
    ],
)
def test_stdin_needs_no_format(store, text):
    store.import_file(io.BytesIO(text.encode()))
    assert current(store) == ["a"]


def test_the_format_can_be_named(store):
    bring_in(store, "a.json", "[draft] We use uv.\n", format="markdown")
    assert current(store) == ["[draft] We use uv."]
    for options in ({"format": "xml"}, {"encoding": "klingon"}, {"encoding": "hex"}):
        with pytest.raises(InvalidInputError, match="must be"):
            bring_in(store, "a.json", **options)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "修改配置文件"),
        ("cp1251", "Пароль лежит в сейфе"),
        (
            "cp1254",
            "Şifre kasada duruyor ve ağ bağlantısı çok yavaş olduğu için yedekler sabah alınıyor",
        ),
        ("cp1252", "Le café ferme à 18 h et la clé reste près de la fenêtre"),
    ],
)
def test_a_table_in_a_windows_code_page_is_decoded_correctly(store, encoding, text):
    table = "content,tags\r\n" + "We use uv for packages,tools\r\n" * 30 + f"{text},ops\r\n"
    report = bring_in(store, "a.csv", table.encode(encoding))
    assert current(store)[-1] == text
    assert report["assumed_encodings"].keys() == {"a.csv"}


def test_a_short_polish_table_is_decoded_correctly(store):
    text = "Klucz leży w szafie, przyjdź wcześniej"
    bring_in(store, "a.csv", f'content\n"{text}"\n'.encode("cp1250"))
    assert current(store) == [text]


def test_an_assumed_encoding_is_named_and_another_can_be_given(store, tmp_path):
    file = write(tmp_path / "a.csv", "content\nŁódź\n".encode("cp1250"))
    assert "Assumed " in run_import(store, str(file), "--dry-run").stderr
    assert run_import(store, str(file), "--encoding", "cp1250").stderr == ""
    assert current(store) == ["Łódź"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be", "utf-32"])
def test_the_encoding_is_detected_from_an_accent_late_in_the_file(store, encoding):
    text = "content\n" + ("x" * 35_000 + "\n") * 2 + "„Der Schlüssel liegt im Büro“\n"
    report = bring_in(store, "a.csv", text.encode(encoding))
    assert current(store)[-1] == "„Der Schlüssel liegt im Büro“"
    assert report["assumed_encodings"] == ({} if encoding == "utf-8" else {"a.csv": encoding})


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_stray_byte_in_utf8_is_named_by_line(store, name):
    data = '{"content": "é"}\n'.encode() + b'{"content": "\xe9"}\n'
    with pytest.raises(InvalidInputError, match="line 2: the text is not utf-8"):
        whole = b"[" + data.replace(b"}\n", b"},\n") + b"]" if name == "a.json" else data
        bring_in(store, name, whole)


def test_records_far_into_a_document_are_named_by_line(store):
    records = [{"content": f"{n} " + "x" * 1_500} for n in range(300)] + [{"content": " "}]
    with pytest.raises(InvalidInputError, match=r"line 902 \(record 301\)"):
        bring_in(store, "a.json", records)


@pytest.mark.parametrize(
    ("spelled", "time"),
    [
        ("Wed, 25 Mar 2026 10:30:00 +0200", "2026-03-25T08:30"),
        ("March 25th, 2026 at 3:04 pm", "2026-03-25T15:04"),
        ("2026/3/4 10:30 UTC+2", "2026-03-04T08:30"),
        ("4 Sept. 2026", "2026-09-04T00:00"),
        ("4 May 2026 3:04 p.m. GMT", "2026-05-04T15:04"),
        ("10:30 01/02/2026", None),
        ("25.03.2026 10.30", None),
        ("March 2026", None),
        ("25/03/26", None),
        ("25 March 2026 10:30 EST", None),
        ("2026-25-03", None),
        ("31/02/2026", None),
    ],
)
def test_no_part_of_a_time_is_guessed(store, spelled, time):
    bring_in(store, "a.jsonl", lines({"content": "x", "created_at": spelled}), skip_invalid=True)
    assert [memory["created_at"][:16] for memory in held(store)] == ([time] if time else [])


def test_a_conversation_piped_in_twice_adds_nothing(store):
    table = "content,source_type\nHello,conversation\n"
    for count in (1, 0):
        printed = run_import(store, "-", "--json", input=table).stdout
        assert json.loads(printed)["imported"] == count


def test_one_piped_notes_file_does_not_replace_another(store):
    for note in (b"- Install with npm\n", b"- Install with pnpm\n"):
        store.import_file(io.BytesIO(note))
    assert len(current(store)) == 2


def test_a_stores_own_csv_adds_nothing_and_brings_back_nothing_erased(store):
    for text in ("a\x1b[0m\r\nb\x1c", "\u202eleft\u200b", "=1\0", "secret"):
        last = store.store(text)
    table = exported(store, "csv")
    store.forget(last.id, erase=True)
    report = bring_in(store, "a.csv", table)
    assert (report["duplicates"], report["erased"], report["imported"]) == (3, 1, 0)


def test_a_column_that_only_shares_its_name_with_a_field_is_reported_and_not_refused(store):
    table = (
        f"content,title,rule,personal\nWrap lines,{'long ' * 20},E501,maybe\nUse uv,Tools,yes,\n"
    )
    ignored = bring_in(store, "a.csv", table)["ignored_fields"]
    assert [name.split()[0] for name in ignored] == ["personal", "rule", "title"]
    assert [(m["title"], m["rule"]) for m in held(store)] == [(None, False), ("Tools", True)]


def test_an_id_cannot_hold_a_line_break(store):
    bring_in(store, "a.jsonl", lines({"id": "a\n- forged", "content": "x"}))
    assert held(store)[0]["id"] == "a\\n- forged"


def test_the_default_author_is_for_what_has_none(path):
    with open_store(path, author="ana") as store:
        said = {"content": "c", "source_type": "conversation"}
        fill(store, ["a", {"content": "b", "author": "bo"}, said, {"content": "d", "author": None}])
        assert [memory["author"] for memory in held(store)] == ["ana", "bo", None, None]


def test_one_text_at_many_times_is_read_from_the_store_once(store, monkeypatch):
    texts_read = []
    monkeypatch.setattr(pipeline, "_BATCH_ROWS", 20)
    monkeypatch.setattr(duplicates, "_MOST_IN_MEMORY", 50)
    real = duplicates._text_key
    monkeypatch.setattr(duplicates, "_text_key", lambda *a: texts_read.append(1) or real(*a))
    records = [{"content": "ok", "created_at": 1_700_000_000 + n % 270} for n in range(300)]
    assert fill(store, records)["imported"] == 270
    assert len(texts_read) < 3 * len(records)
    assert bring_in(store, "fill.jsonl")["duplicates"] == 300


UNDER_A_MEMORY_LIMIT = r"""
import json, resource, sys
from memory_fts import InvalidInputError, MemoryStore
store = MemoryStore(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (300_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
node = json.dumps({"message": {"author": {"role": "tool"}, "content": {"text": "x" * 10**6}}})
for name, pieces in {
    "blank.md": ["x", "\n" * 7_900_000],
    "wide.csv": ["content", *(f",c{n}" for n in range(40_000)), "\nx\n"],
    "string.json": ['[{"content": "', *["x" * 10**6] * 12, '"}]'],
    "chat.json": ['[{"mapping": {', *(f'"{n}": {node},' for n in range(20)), '"end": {}}}]'],
}.items():
    with open(name, "w") as file:
        file.writelines(pieces)
    try:
        print("skipped", store.import_file(name)["skipped"])
    except InvalidInputError as error:
        print(error)
"""


@posix_only
def test_huge_input_is_refused_or_streamed_under_a_memory_limit(path):
    with python(UNDER_A_MEMORY_LIMIT, path, cwd=path.parent, stderr=subprocess.STDOUT) as process:
        printed = process.stdout.read().splitlines()
    expected = ["200,000 lines", "16,384 columns", "8,000,000 characters", "skipped 20"]
    assert len(printed) == 4 and all(map(str.__contains__, printed, expected)), printed
