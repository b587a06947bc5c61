"""Puts any model's cosines on the default model's scale, for which every threshold was chosen.

Many models give all texts one large component in common, so that unrelated ones have a cosine of
0.7 or more, and multilingual ones add another for the language. Both are taken off each vector.
A calibration is rows of float32: the mean vector, then the orthonormal directions of the languages.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .model_files import Embedder
from .stored_vectors import Vector

_UNRELATED = 0.035  # the default model's mean cosine of a query and a memory that is not its answer
_TOLERANCE = 0.03  # a model this close to that needs no calibration
_SEPARATION = 59.0  # the result of `_separation` for the default model
# At most this share of the dimensions is removed, so that a very small model stays useful.
_MOST_DIRECTIONS = 1 / 16
_STORED = np.dtype("<f4")


# A model is calibrated on the texts below, which are of the kind that stores hold. Each line has a
# memory and a query that it answers. No two lines are on one topic.
_ANSWERED = """\
The staging database is restored from a snapshot every Monday. | when does staging get fresh data
Maria prefers short answers without bullet points. | How should I format my reply to her?
My daughter takes violin lessons on Thursday afternoons. | Which instrument is my child learning?
Run the linter before each commit, or the pipeline fails. | why did CI reject my push
The boiler was serviced in March and needs a new valve. | Is anything wrong with the heating?
TypeError: cannot read properties of undefined in the cart reducer | shopping basket crashes
I am training for a half marathon in October. | Suggest a running plan for the autumn.
Invoices over 5,000 euros need a second signature. | who approves large payments
The Roman aqueducts carried water by gravity over long distances. | ancient water supply
We chose Kafka because consumers must be able to replay events. | which message broker and why
Tomatoes need six hours of sun and regular watering. | What should I know to grow vegetables?
Access tokens expire after fifteen minutes and are then refreshed. | users keep getting logged out
Her flight to Nairobi leaves at 6:40 from terminal two. | When must she be at the airport?
The dog gets one tablet for his joints with breakfast. | pet medication
Images are resized by a worker and served through the CDN. | Where are thumbnails made?
Knead the dough for ten minutes and let it rise overnight. | a recipe for bread
The lease ends in June, and notice must be given three months ahead. | Can I leave my flat early?
Timestamps are stored in UTC and converted only for display. | the report is off by one hour
Volcanic eruptions can cool the climate for a year or two. | What does ash do to the weather?
He loves slow science fiction and dislikes horror films. | Recommend a movie for tonight.
The container is killed when it uses over 512 MB. | pod restarts with OOMKilled
Parliament passed the budget after a debate of three days. | Did the government win the vote?
I get migraines if I sleep for less than six hours. | Why does my head hurt?
Buttons use the brand's dark green, with rounded corners. | CSS style for the submit control
The goalkeeper saved two penalties in the final. | Who decided the football match?
Thanks, that worked! I will try the rest tomorrow. | did the suggestion help
Half of my savings are in an index fund. | How is my money invested?
A null pointer in parse_header() came from an empty file. | segfault when the input has no bytes
The team meets at 9:30 each day except Friday. | What time is the stand-up?
Whales find their way by sound across whole oceans. | How do marine mammals navigate?
Release notes go in CHANGELOG.md before a version is tagged. | steps to publish the package
Grandmother turns ninety on the fourth of May. | family birthdays
The winter tyres are kept at the garage on Mill Road. | getting the car ready for snow
Adding an index on customer_id cut the query from 4 s to 20 ms. | slow SQL on the orders table
She is learning Italian and has reached the past tense. | Give me a grammar exercise.
The printer on the third floor jams on thick paper. | trouble with office equipment
Monet painted the same pond in many kinds of light. | impressionist art
Mock the clock in unit tests instead of sleeping. | a flaky test that depends on timing
The warehouse ships orders placed before noon on the same day. | How fast is delivery?
A prime number has exactly two divisors. | Explain why 7 cannot be factored."""
_PAIRS = [line.split(" | ") for line in _ANSWERED.splitlines()]

# The same texts in each language, English first, so that only the language tells the lines apart.
_TRANSLATED = """\
The server restarts every night. | I like to drink tea in the morning. | Where is the station? \
| My brother works at a bank. | How do I fix this error? | The city was founded long ago.
服务器每天晚上重启。 | 我喜欢早上喝茶。 | 车站在哪里？ \
| 我哥哥在银行工作。 | 怎么修复这个错误？ | 这座城市很久以前就建立了。
サーバーは毎晩再起動します。 | 朝にお茶を飲むのが好きです。 | 駅はどこですか？ \
| 兄は銀行で働いています。 | このエラーはどう直しますか？ | その都市は昔に築かれました。
서버는 매일 밤 재시작됩니다. | 나는 아침에 차 마시는 것을 좋아한다. | 역은 어디에 있나요? \
| 형은 은행에서 일한다. | 이 오류를 어떻게 고치나요? | 그 도시는 오래전에 세워졌다.
Der Server startet jede Nacht neu. | Ich trinke morgens gern Tee. | Wo ist der Bahnhof? \
| Mein Bruder arbeitet bei einer Bank. | Wie behebe ich diesen Fehler? \
| Die Stadt wurde vor langer Zeit gegründet.
El servidor se reinicia cada noche. | Me gusta tomar té por la mañana. | ¿Dónde está la estación? \
| Mi hermano trabaja en un banco. | ¿Cómo corrijo este error? | La ciudad se fundó hace mucho.
Le serveur redémarre chaque nuit. | J'aime boire du thé le matin. | Où est la gare ? \
| Mon frère travaille dans une banque. | Comment corriger cette erreur ? \
| La ville a été fondée il y a longtemps.
O servidor reinicia todas as noites. | Gosto de tomar chá de manhã. | Onde fica a estação? \
| Meu irmão trabalha em um banco. | Como corrijo este erro? | A cidade foi fundada há muito tempo.
Sunucu her gece yeniden başlar. | Sabahları çay içmeyi severim. | İstasyon nerede? \
| Kardeşim bir bankada çalışıyor. | Bu hatayı nasıl düzeltirim? | Şehir uzun zaman önce kuruldu.
Сервер перезапускается каждую ночь. | Я люблю пить чай по утрам. | Где находится вокзал? \
| Мой брат работает в банке. | Как исправить эту ошибку? | Город был основан давно.
يعاد تشغيل الخادم كل ليلة. | أحب شرب الشاي في الصباح. | أين المحطة؟ \
| أخي يعمل في بنك. | كيف أصلح هذا الخطأ؟ | تأسست المدينة منذ زمن بعيد.
सर्वर हर रात फिर से चालू होता है। | मुझे सुबह चाय पीना पसंद है। | स्टेशन कहाँ है? \
| मेरा भाई बैंक में काम करता है। | मैं यह त्रुटि कैसे ठीक करूँ? | यह शहर बहुत पहले बसा था।
เซิร์ฟเวอร์รีสตาร์ททุกคืน | ฉันชอบดื่มชาตอนเช้า | สถานีอยู่ที่ไหน \
| พี่ชายของฉันทำงานที่ธนาคาร | จะแก้ข้อผิดพลาดนี้อย่างไร | เมืองนี้ก่อตั้งขึ้นนานมาแล้ว"""
_LANGUAGES = [line.split(" | ") for line in _TRANSLATED.splitlines()]


class Scale(NamedTuple):
    calibration: bytes | None = None  # None for a model that is on the scale as it is
    reliability: float = 1.0  # how much its cosines count in the ranking, from 0 to 1


@lru_cache(maxsize=1)
def measure(encoder: Embedder) -> Scale:
    """Test a model on built-in texts, to learn how to correct its vectors and weigh its cosines."""
    memories = _vectors(encoder, [memory for memory, _ in _PAIRS])
    queries = np.array([encoder.query(query).vector for _, query in _PAIRS])
    if abs(_unrelated(queries @ memories.T).mean() - _UNRELATED) <= _TOLERANCE:
        return Scale()
    languages = np.array([_vectors(encoder, texts).mean(axis=0) for texts in _LANGUAGES])
    directions = np.linalg.svd(languages[1:] - languages[0], full_matrices=False)[2]
    centre = (memories.mean(axis=0) + queries.mean(axis=0)) / 2
    kept = directions[: int(len(centre) * _MOST_DIRECTIONS)]
    calibration = np.vstack([centre, kept]).astype(_STORED).tobytes()
    queries, memories = (
        np.array([apply(calibration, vector) for vector in side]) for side in (queries, memories)
    )
    return Scale(calibration, min(max(_separation(queries @ memories.T) / _SEPARATION, 0.0), 1.0))


def apply(calibration: bytes | None, vector: Vector) -> Vector:
    """Calibrate a model's vector, giving the unit vector to store or to search with."""
    if not calibration:
        return vector
    rows = np.frombuffer(calibration, _STORED).reshape(-1, len(vector))
    rest, directions = vector - rows[0], rows[1:]
    rest -= np.einsum("i,ij->j", np.einsum("ij,j->i", directions, rest), directions)
    length = float(np.linalg.norm(rest))
    return rest / length if length else vector


def _separation(cosines: Vector) -> float:
    """Measure how well a model tells the right memory for a query from unrelated ones.

    `cosines` has a row for each query and a column for each memory, with the right pairs on the
    diagonal. The result is their lead over the others' mean, divided by the others' variance, which
    is the weight that a linear discriminant would give to the cosine.
    """
    unrelated = _unrelated(cosines)
    return float((cosines.diagonal().mean() - unrelated.mean()) / max(unrelated.var(), 1e-9))


def _unrelated(cosines: Vector) -> Vector:
    return cosines[~np.eye(len(cosines), dtype=bool)]


def _vectors(encoder: Embedder, texts: list[str]) -> Vector:
    return np.array([next(encoder.passage(text)).vector for text in texts])
