"""Guesses a query's language, lists a word's other forms, and segments unspaced scripts."""

import re

ENGLISH = "en"

# These lengths are in letters.
_SHORTEST_BASE = 3  # of an Arabic or Hebrew word without its prefix
_SHORTEST_STEM = 4
_USUAL_STEM = 5
_LONG_STEM = 7

_STOP_WORD_TEXTS = {
    ENGLISH: """a about after again all also am an and any anything are as at be because been before
        being between both but by can could did do does doing done during each ever for from had
        happen happened has have having he her here hers herself him himself his how i if in into is
        it its itself just kind let many me might more most much must my myself no nor not of on
        once only or other our ours own please same shall she should so some something such than
        that the their theirs them themselves then there these they this those through to too until
        us very was we were what when where which while who whom whose why will with would you your
        yours""",
    "de": """aber alle als am an auch auf aus bei beim bis da dann das dass dem den der des die
        diese diesem diesen dieser dieses du durch ein eine einem einen einer eines er es für gibt
        habe haben hat hatte hatten heisst hiess ich ihr ihre ihrem ihren ihrer im in ins ist kann
        können lautet man mein meine mit muss nach nicht nur ob oder sein seine seinem seinen seiner
        sich sie sind soll um und uns unser unter viel viele vom von vor wann war waren warum was
        welche welchem welchen welcher welches wem wen wer werden weshalb wie wieso wir wird wo
        wofür woher wohin womit woran worauf worin worum wurde wurden zu zum zur über""",
    "es": """a al algunas algunos como con cual cuales cuando cuantos cuál cuáles cuándo cuánta
        cuántas cuánto cuántos cómo de del donde dónde el ellos en entre era eran es esa ese eso
        esta estaba estas este esto estos está están fue fueron ha había hace han hay la las le les
        llama llamaba lo los me mi muy ni no nos o otra otro para pero por puede pueden que quien
        quién quiénes qué se ser si sido sobre son su sus también tiene tienen tipo un una unas unos
        y ya""",
    "fr": """à au aux avec ce ces combien comment dans de des du elle en est et il ils je la le les
        ne nous ou où par pas pour pourquoi quand que quel quelle quelles quels qui quoi se sont sur
        un une vous""",
    "pt": """a ao as com como da das de do dos e é em foi na nas no nos o onde os para por qual
        quais quando quantos que quem se são um uma""",
    "ru": """а будет бы был была были было быть в во вы где для до его ее ей ему если есть еще же за
        зачем и из или им ими их к как какая какие каким какими каких каков какова каковы какого
        какое какой каком какую когда кого ком кому которая которое которые который кто куда ли мне
        может можно мы на называется нам наш не но о об он она они от откуда по почему при с свои
        своих сколько со так также то у чего чем чему что эта эти этих это этого этой этом этот я
        является""",
    "tr": """adi ama ben bile bir biz bu bunlar bunun da daha de diye en gibi göre hangi hangisi
        hangisidir hem her ile ise için kadar kaç ki kim kimdi kimdir kime kimi kimin kimler mi mu
        mü nasil ne neden nedir neler nelerdir nerede nerededir nereden nereye neydi neye neyi neyin
        niçin o olan olarak olduğu olmuştur onlar onun siz tane tarafindan tür ve veya ya zaman çok
        şu""",
    "hi": """अपना अपनी अपने आप इन इस इसका इसके उन उनके उस उसके एक और कब कर करता करते करना करने कहा
        कहाँ कहां का कि कितना कितनी कितने किन किया किस किसका किसकी किसके किसने किसे की कुछ के कैसे
        को कोई कौन क्या क्यों गई गए गया गयी जब जा जाता जाती जाते जिस जिसे जो तक तब तरह तो था थी थे
        द्वारा नहीं ने पर प्रकार भी में मैं यह या रहा रही रहे रूप लिए वह वे सकता सकती सकते सा सी से
        हम हुआ हुई हुए है हैं हो होता होती होते""",
}
_STOP_WORDS = {code: frozenset(text.split()) for code, text in _STOP_WORD_TEXTS.items()}

# These English words suit any topic. In a small store they can be rare by chance, so idf would
# overrate them.
_EVERYDAY = frozenset(
    """able actually ahead almost already always another anyone around away back bad best better big
    bit cannot come comes different doesn easy else enough even every everything far few fine first
    get gets getting give go goes going gone good got great hello help hey hi however instead keep
    know last later least leave less like little long look looking looks lot make makes making maybe
    mean meant mind need needs never new next nice nothing now off often oh ok okay old one ones out
    over own perfect put quite rather really right say second see seem seems since small someone
    sometimes soon sorry sounds still sure take takes tell thank thanks thing things think though
    three try trying two under up use used using usual usually wait want wants way ways well
    whatever whether without wrong yeah yes yet""".split()  # noqa: SIM905
)

# The Porter stemmer handles regular forms. Irregular forms that are also other words (left, saw)
# are left out.
_IRREGULAR = """become became|begin began begun|break broke broken|bring brought|build built|
    buy bought|catch caught|child children|choose chose chosen|come came|deal dealt|die died dying|
    draw drew drawn|drink drank drunk|drive drove driven|eat ate eaten|fall fell fallen|feed fed|
    feel felt|fight fought|find found|fly flew flown flies|foot feet|forget forgot forgotten|
    freeze froze frozen|get got gotten|give gave given|go goes went gone|grow grew grown|hang hung|
    hear heard|hide hid hidden|hold held|index indices|keep kept|know knew known|lead led|
    learn learnt|lend lent|life lives|lose lost|make made|man men|mean meant|meet met|mouse mice|
    overwrite overwrote overwritten|pay paid|person people|rebuild rebuilt|ride rode ridden|run ran|
    say said|see seen|seek sought|sell sold|send sent|shoot shot|show shown|sing sang sung|sit sat|
    sleep slept|speak spoke spoken|spend spent|stand stood|steal stole stolen|stick stuck|
    swim swam swum|take took taken|teach taught|tell told|think thought|throw threw thrown|
    tooth teeth|understand understood|wake woke woken|wear wore worn|wife wives|win won|woman women|
    write wrote written|analysis analyses|criterion criteria|matrix matrices"""
_FORMS = {form: group.split() for group in _IRREGULAR.split("|") for form in group.split()}

# Function words of Chinese and Thai, and the particles and endings of Japanese and Korean.
_CHINESE_AND_THAI = (
    "为什么|為什麼|什么时候|什么|什麼|怎么样|怎么|怎麼|如何|哪里|哪裡|哪个|哪些|哪一|多少|是否|我们|"
    "请问|[的了吗嗎呢是谁誰哪]|อะไร|อย่างไร|เท่าไร|เท่าไหร่|เท่าใด|เมื่อไร|เมื่อใด|ที่ไหน|ทำไม|ใคร|ไหม|คือ"
)
_CHINESE_EDGE = "^[我你他她它在有和与把被从对]|[在有和与]$"
_JAPANESE_EDGE = (
    "^(?:から|まで|[のはをがにでともへ])|"
    "(?:ですか|ますか|でした|ました|です|ます|し?てください|ください|どこ|いつ|だれ|なぜ|どう"
    "|[のはをがにでともへか])+$"
)
_KOREAN_PARTICLE = "(?<=.)(?:에서|에게|으로|부터|까지|입니까|인가요|[은는이가을를의에와과도로])$"
_KOREAN_QUESTION = "무엇|어디|언제|누구|어떻게|왜|뭐"
_TURKISH_ENDING = (
    "(?:l[ae]r)?(?:[iu]?m[iu]z|[iu]?[mn]|s?[iu])?(?:n?[dt][ae]n?|n?[iu]n|y?l[ae]|[ny]?[aeiu])?"
)
_UMLAUTS = {"ae": "ä", "oe": "ö", "ue": "ü"}
_SPELLED_UMLAUTS = {ord(letter): spelled for spelled, letter in _UMLAUTS.items()}
_HEBREW_PREFIXES = "ה ו ב ל מ ש כ וה וב ול שה שב מה"
_ARABIC_ARTICLES = "ال وال بال فال كال لل"
# Each script maps to the prefixes that a word may take, and to those that are safe to remove.
_JOINED_PREFIXES = {
    "[\u05d0-\u05ea]": (_HEBREW_PREFIXES, _HEBREW_PREFIXES),
    "[\u0621-\u064a]": (f"و ب ل {_ARABIC_ARTICLES}", _ARABIC_ARTICLES),
}

# A user greets an agent or tells it to continue with these words, which name no topic.
_GO_AHEAD = re.compile(
    r"\b(?:y|yes|yeah|yep|yup|no|nope|ok|okay|sure|fine|great|good|cool|nice|perfect|right|lgtm"
    r"|sounds|looks|please|pls|thanks?|hi|hello|hey|go|going|ahead|continue|proceed|carry|keep"
    r"|resume|retry|try|again|next|now|done|let'?s|implement|apply|fix|plan|option|step|both|\d+)\b"
    r"|好的?|可以|继续|行|谢谢|是的?|对",
    re.IGNORECASE,
)


def stop_words(language: str) -> frozenset[str]:
    return _STOP_WORDS[language]


def without_go_ahead(text: str) -> str:
    """Remove greetings and words such as "yes" and "continue", which name no topic."""
    return _GO_AHEAD.sub(" ", text)


def is_everyday(word: str) -> bool:
    """Tell whether an English word suits any topic, as "good" and "way" do."""
    return word.lower() in _EVERYDAY


def guess(words: list[str]) -> str | None:
    """Guess the language of these words from the stop words among them. English is the default.

    Return None if their letters suggest another language, but it cannot be identified.
    """
    lowered = set(map(str.lower, words))
    foreign_letters = not all(map(str.isascii, lowered))
    votes = {language: len(lowered & known) for language, known in _STOP_WORDS.items()}
    best = max(votes, key=lambda language: votes[language])
    # One stop word, such as "die" or "com", may be a keyword, and a long trace has several by
    # chance. So the threshold is two, and grows with the query.
    if best != ENGLISH and votes[best] + foreign_letters >= max(2, len(lowered) / 20):
        return best
    return None if foreign_letters and not votes[ENGLISH] else ENGLISH


def forms(word: str) -> list[str]:
    """List the irregular English forms of a word, or [] if it is regular."""
    return _FORMS.get(word.lower()) or _FORMS.get(word.lower().removesuffix("s"), [])


def stems(word: str) -> list[str]:
    """Guess a word's stems by cutting off its end, so that a prefix search finds other forms."""
    if len(word) < _SHORTEST_STEM or any(letter.isdigit() for letter in word):
        return []
    if "\u0900" <= word[0] <= "\u097f":  # Hindi inflects by its last vowel sign
        return [re.sub("(?<=...)[\u0901\u0902\u093c\u093e-\u094c]+$", "", word[:30])[:6]]
    usual = word[: max(_SHORTEST_STEM, min(len(word) - 1, _USUAL_STEM))]
    return [usual, word[:_LONG_STEM]] if len(word) >= _LONG_STEM + 2 else [usual]


def without_clitics(word: str, language: str | None) -> str:
    """Remove the part that an apostrophe joins to a word, as in Anna's, l'homme, Ankara'da."""
    if language == ENGLISH:
        return word.removesuffix("'s")
    return re.sub(r"^(?:\w|qu)'(?=\w\w)|(?<=\w\w)'[^\W\dA-Z]+$", "", word)


def turkish_roots(word: str) -> list[str]:
    """List the word without each possible Turkish ending, for when its language is unknown."""
    word = word.lower()
    cuts = range(len(word) - 2, _SHORTEST_STEM - 1, -1)
    return [word[:cut] for cut in cuts if re.fullmatch(_TURKISH_ENDING, word[cut:])]


def with_umlauts(word: str) -> str:
    """Restore the umlauts of a German word that was typed with ae, oe or ue."""
    return re.sub("[aou]e", lambda pair: _UMLAUTS[pair[0]], word)


def without_umlauts(word: str) -> list[str]:
    """Spell a word's umlauts as ae, oe and ue: "Müller" gives ["mueller"], and "Meier" gives []."""
    plain = word.lower().translate(_SPELLED_UMLAUTS)
    return [] if plain == word.lower() else [plain]


def with_prefixes(word: str) -> list[str]:
    """List an Arabic or Hebrew word with and without its attached articles and prepositions."""
    for letters, (prefixes, removable) in _JOINED_PREFIXES.items():
        if re.match(letters, word):
            bare = [word.removeprefix(prefix) for prefix in removable.split()]
            bases = dict.fromkeys([word, *(base for base in bare if len(base) >= _SHORTEST_BASE)])
            return [prefix + base for base in bases for prefix in ("", *prefixes.split())]
    return []


def segments(run: str) -> list[str]:
    """Split Chinese, Japanese, Korean or Thai text into parts, and drop its function words."""
    found = []
    for part in re.findall("[ぁ-ゟ]+|[ァ-ヿ]+|[가-힣]+|[^ぁ-ヿ가-힣]+", run):
        if "ぁ" <= part[0] <= "ゟ":
            core = re.sub(_JAPANESE_EDGE, "", part[:100])
            # A few hiragana after another script are a grammatical ending, and are dropped.
            if len(core) > (1 if run.startswith(part) else 2):
                found.append(core)
            elif part == run:
                found.append(part)
        elif "가" <= part[0] <= "힣":
            if not re.match(_KOREAN_QUESTION, part):
                found.append(re.sub(_KOREAN_PARTICLE, "", part))
        elif len(part) <= 2 and part == run:
            found.append(part)
        else:
            for piece in re.split(_CHINESE_AND_THAI, part):
                # A function word at the edge may be half of a longer word, so the whole piece is
                # kept too.
                core = re.sub(_CHINESE_EDGE, "", piece)
                if len(piece) > 1:
                    found.append(piece)
                if len(core) == 1 and core != "何":
                    found.append(core)
    return found
