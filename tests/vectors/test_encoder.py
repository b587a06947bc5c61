"""The real default model: its vectors, its settings, and what it can read."""

import json

import numpy as np
import pytest
from tokenizers import Tokenizer

from memory_fts.text import languages
from memory_fts.vectors import model_files, model_loader
from memory_fts.vectors.encoder import LanguageCoverage
from memory_fts.vectors.model_files import ModelError

from .helpers import by_first_token, copy_of

FILLER = "The committee met on Tuesday and went through the quarterly budget line by line. "
READABLE = [
    "Which package manager does this repo use?",
    "pgbouncer kubectl nginx systemd",
    "sqlalchemy alembic asyncpg psycopg pydantic fastapi uvicorn",
    "TypeError: Cannot read properties of undefined (reading 'map') at src/app.tsx:14",
    "for key in list(cache): del cache[key]",
    "ECONNREFUSED 127.0.0.1:5432",
    "José prefers café meetings",
    "Workers die after the war room call",
    "The word 配置 means configuration, and it shows up in the settings menu",
]
FOREIGN = [
    "数据库每天晚上三点重启",
    "部署 kubernetes 的时候要用 helm",
    "データベースは毎晩再起動されます",
    "데이터베이스는 매일 밤 재시작됩니다",
    "ฐานข้อมูลจะรีสตาร์ททุกคืน",
    "डेटाबेस हर रात फिर से शुरू होता है",
    "База данных перезапускается каждую ночь",
    "Wann wird die Datenbank neu gestartet?",
    "¿Cuándo se reinicia la base de datos?",
    "Veritabanı ne zaman yeniden başlatılır?",
    "O banco de dados é reiniciado todas as noites",
    "Baza danych jest restartowana każdej nocy o trzeciej",
    "Il database di produzione viene riavviato ogni notte alle tre",
]


def load(folder):
    return model_loader.load(model_files.in_folder(folder))


@pytest.fixture(scope="module")
def encoder(model_folder):
    return load(model_folder)


def vector(encoder, text):
    (chunk,) = encoder.passage(text)
    return chunk.vector


def test_a_paraphrase_is_nearer_than_another_topic(encoder):
    asked = encoder.query("The automobile will not start").vector
    assert np.linalg.norm(asked) == pytest.approx(1)
    assert asked @ vector(encoder, "My car has a dead battery") > 0.4
    assert asked @ vector(encoder, "Bake the bread for an hour") < 0.2


@pytest.mark.parametrize("place", [0, 15, 30])
def test_no_part_of_a_long_text_is_ignored(encoder, place):
    text = FILLER * place + "Giraffes and zebras graze on the savanna. " + FILLER * (30 - place)
    asked = encoder.query("African wildlife").vector
    cosines = [asked @ chunk.vector for chunk in encoder.passage(text)]
    assert len(cosines) > 3
    assert max(cosines) > min(cosines) + 0.1


@pytest.mark.parametrize("shape", ["{request} {paste}", "{paste} {request}"])
def test_a_long_prompt_is_read_at_both_ends(encoder, shape):
    animals = vector(encoder, "African wildlife")
    prompt = shape.format(request="Where do giraffes and zebras graze?", paste=FILLER * 1200)
    assert encoder.query(prompt).vector @ animals > encoder.query(FILLER * 9).vector @ animals + 0.1


@pytest.mark.parametrize("text", ["", " ", "\0", "half \ud83d emoji", "[SEP] [CLS]", "x" * 5000])
def test_odd_text_gets_a_vector(encoder, text):
    for found in (encoder.query(text), *encoder.passage(text)):
        assert np.linalg.norm(found.vector) == pytest.approx(1)


@pytest.mark.parametrize("text", READABLE)
def test_an_english_model_reads_prose_code_and_errors(encoder, text):
    assert encoder.query(text).coverage > 0.9


@pytest.mark.parametrize("text", [*FOREIGN, "12345 🙂"])
def test_an_english_model_reads_no_other_language(encoder, text):
    assert encoder.query(text).coverage < 0.2


def test_language_coverage_follows_the_vocabulary(model_folder):
    definition = json.loads((model_folder / "tokenizer.json").read_bytes())
    vocabulary = definition["model"]["vocab"]
    words = [word for code in ("de", "es", "fr", "pt", "tr") for word in languages.stop_words(code)]
    for token in (*words, *map(chr, range(0x4E00, 0x4E00 + 5000))):
        vocabulary.setdefault(token, len(vocabulary))
    definition["padding"] = None
    coverage = LanguageCoverage(Tokenizer.from_str(json.dumps(definition)).compile())
    assert coverage.of("数据库每天晚上三点重启") == 1
    assert coverage.of("Wann wird die Datenbank neu gestartet?") == 1
    assert coverage.of("База данных перезапускается каждую ночь") == 0


def test_the_models_files_set_its_prefixes_and_window(encoder, model_folder, tmp_path):
    settings = {
        "config_sentence_transformers.json": {"prompts": {"query": "ask: ", "document": "doc: "}},
        "sentence_bert_config.json": {"max_seq_length": 32},
    }
    other = load(copy_of(model_folder, tmp_path / "other", settings))
    assert np.array_equal(other.query("cats").vector, vector(encoder, "ask: cats"))
    assert np.array_equal(vector(other, "cats"), vector(encoder, "doc: cats"))
    assert len(list(other.passage(FILLER * 3))) == 2


def test_the_models_files_set_its_pooling(encoder, model_folder, tmp_path):
    other = load(by_first_token(model_folder, tmp_path / "other"))
    assert other.fingerprint != encoder.fingerprint
    assert vector(other, FILLER) @ vector(encoder, FILLER) < 0.9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "pooling max_tokens"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "dense layer"),
        ({"tokenizer.json": []}, "damaged"),
    ],
)
def test_a_model_that_would_give_wrong_vectors_is_refused(model_folder, tmp_path, settings, cause):
    with pytest.raises(ModelError, match=cause):
        load(copy_of(model_folder, tmp_path / "other", settings))
