"""Decides what a memory is: where its words come from, and whether it is a rule or personal.

This runs once, when the memory is written. Everything else reads the stored answers.
"""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from .records import IMPORTED, LEARNED, OUTSIDE, STORED, TURN

# These word lists tell whether a text reads as a rule, as temporary, or as personal.
# They are a first guess, which the fields `rule` and `personal` correct. Do not add a word to mend
# one sentence.

# Each list is one string, separated by commas. The openers begin an order that is meant to last.
_OPENERS = (
    "never,always,do not,don't,dont,avoid,under no circumstances,from now on,going forward,"
    "ask before,ask first,check with,prefer,only use,use only,only ever,whenever,every time,"
    "make sure,be sure to,remember to,forbidden,"
    "nie,niemals,bitte nicht,bitte immer,immer,"
    "nunca,siempre,jamás,sempre,jamais,ne jamais,toujours,"
    "non fare mai,nooit,altijd,никогда,всегда,нельзя,asla,her zaman,nigdy,zawsze"
)
# These phrases make a sentence a rule, wherever they stand in it.
_BINDING = (
    "must never,must not,mustn't,must always,should never,should always,may never,"
    "is forbidden,are forbidden,is banned,are banned,not allowed,not permitted,off limits,"
    "without asking,without approval,without permission,no exceptions,"
    "we never,we always,you never,you always,never to,to never,to always,"
    "darf nie,darf nicht,dürfen nie,dürfen nicht,muss immer,verboten,prohibido,nunca se debe,"
    "interdit,ne doit jamais,proibido,vietato,запрещено,yasak"
)
_BINDING_UNSPACED = "禁止,不要,不得,必须,必須,务必,绝不,始终,必ず,絶対,절대,항상,금지"
_NOT_BINDING_UNSPACED = re.compile(
    "不要[紧緊钱錢]|不得[不了已]|[怪舍捨巴恨记記]不得"
)  # idioms such as "no matter"
# These words make a preference a rule, and are weaker evidence in other categories.
_OBLIGING = "must,mandatory,approval,sign-off,insists"
_WISHING = "never,always,only,no,not,wants,prefers,likes,expects,needs,requires,should,has to"
_VERBS = (
    "use,run,keep,ask,write,put,give,show,get,check,add,commit,test,prefix,name,answer,reply,"
    "respond,explain,follow,include,leave,stop,treat,tell,format,pin,confirm,call,store,wait,"
    "be,lead,start,open,create,make,skip,report,say,update,send,address,cite,mark"
)
_TAGS = "rule,convention,conventions,guideline,guidelines,guardrail"
# The last three count only as a label ("Policy: ..."), since as tags they mostly name a topic.
_LABELS = f"{_TAGS},rules,policy,constraint"
_TEMPORARY = (
    "currently,for now,right now,at the moment,today,tonight,tomorrow,yesterday,this morning,"
    "this afternoon,this week,this sprint,in progress,wip,todo,waiting on,waiting for,blocked on,"
    "blocked by,yet,temporarily,next step,next steps,left off,halfway"
)
# These words show that a preference is about a person, or about how an agent talks to them.
_PERSONAL = (
    "i,i'm,i'd,i've,me,my,mine,myself,he,she,him,his,her,the user,the user's,personally,"
    "prefers,likes,dislikes,hates,loves,wants,"
    "answer,answers,reply,replies,explain,explanations,tone,concise,terse,"
    "ich,mich,mir,mein,meine,je,moi,yo,mi,я,мне,меня"
)
_PERSONAL_UNSPACED = "我,私は,私に,나는,저는"
_OPENING_LENGTH = 40
# Only this many characters are read, since a late "never" does not make a long document a rule.
_MOST_READ = 1_500


class Wording(IntEnum):
    """How strongly a text is worded as a rule."""

    PLAIN = 0
    WISH = 1  # "Use uv.", "Ada wants short replies."
    ASIDE = 2  # a rule after an account of something else: "The deploy hung. Always use the VPN."
    RULE = 3  # "Never push to main."


def _padded(phrases: str) -> tuple[str, ...]:
    """Split a list and pad each phrase with spaces, so that it matches only whole words."""
    return tuple(f" {phrase} " for phrase in phrases.split(","))


_OPENING, _BINDS, _OBLIGES = _padded(_OPENERS), _padded(_BINDING), _padded(_OBLIGING)
_WISHES, _COMMANDS, _TEMPORARIES = _padded(_WISHING), _padded(_VERBS), _padded(_TEMPORARY)
_FOR_EVER = _padded("never,always,from now on,going forward")
_PERSONS = _padded(_PERSONAL)
_NOT_ORDERS = _padded("never mind,do not know,don't know,never knew,never got,never seen,never saw")

_WORD = re.compile(r"\w+(?:['/-]\w+)*")  # "always-on" is one word
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！]")
_CLAUSE_END = re.compile(r"[:;]\s+|\s[-–—>›]\s|\n")
_LEAD_IN = re.compile(r"\W*(?:please|but|so|and) ")
_TIME_CLAUSE = re.compile(r"\W*(?:before|after|when) \w+ing\b[^,]*, ")  # "Before flashing, get..."
_LABEL = re.compile(r"\W*(?:\w+ )?(\w+)\W*:")
_QUOTED = re.compile(r'"[^"\n]*"|`[^`\n]*`|“[^”\n]*”|\'(?<!\w\')[^\'\n]*\'(?!\w)')
_TASTES = "(?:prefer|like|dislike|hate|love|want)"
_ABOUT_ONESELF = re.compile(
    rf" (?:(?:i am|i'm) (?!\w+ing |not |sure )|my name |(?:call|address) me |i {_TASTES} "
    rf"|user {_TASTES}s |user's name "
    r"|(?:answer|reply to|respond to|talk to|ask|tell) me )|^ the user is (?:\w+ )?an? "
)
# The capital tells "answer in French" from "respond in JSON" and "reply in time".
_LANGUAGE_OF_REPLIES = re.compile(
    r"\b(?i:answer|reply|respond|speak) in [A-Z][a-z]+\b"
    r"|\b(?i:talk|chat|communicate) in [A-Z][a-z]+(?:ish|ese|an|nch|tch|bic|ndi)\b"
    r"|用.{1,3}[文语語](?:回答|回复|回覆|交流|沟通)"
)
_ABOUT_ONESELF_UNSPACED = ("我叫", "我是", "叫我", "我的名字", "我喜欢", "我不喜欢", "私の名前")


def _prose(text: str) -> str:
    """Lower-case a text and drop its quotations: the error 'name must not be null' is no rule."""
    return _QUOTED.sub("…", text[:_MOST_READ].replace("’", "'")).lower().strip()


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text))} "


def _contains_any(words: str, phrases: Iterable[str]) -> bool:
    return any(map(words.__contains__, phrases))


def _opening(clause: str) -> Wording:
    if time_clause := _TIME_CLAUSE.match(clause):
        is_order = _words(clause[time_clause.end() :]).startswith(_OPENING + _COMMANDS)
        return Wording.RULE if is_order else Wording.PLAIN
    lead_in = _LEAD_IN.match(clause)
    words = _words(clause[lead_in.end() if lead_in else 0 :][:_OPENING_LENGTH])
    if words.startswith(_OPENING) and not words.startswith(_NOT_ORDERS):
        return Wording.RULE
    return Wording.WISH if words.startswith(_COMMANDS) else Wording.PLAIN


def wording_of(text: str, tags: Sequence[str]) -> Wording:
    is_tagged = any(tag.lower() in _TAGS.split(",") for tag in tags)
    return Wording.RULE if is_tagged else _wording(text)


def _wording(text: str) -> Wording:
    prose = _prose(text)
    if (label := _LABEL.match(prose)) and label[1] in _LABELS.split(","):
        return Wording.RULE
    found = Wording.PLAIN
    for place, sentence in enumerate(_SENTENCE_END.split(prose)):
        words = _words(sentence).replace(" must have ", " ")
        opening = max(map(_opening, _CLAUSE_END.split(sentence)))
        unspaced = not sentence.isascii() and _contains_any(
            _NOT_BINDING_UNSPACED.sub("", sentence), _BINDING_UNSPACED.split(",")
        )
        if opening is Wording.RULE or unspaced or _contains_any(words, _BINDS):
            return Wording.ASIDE if place else Wording.RULE
        if _contains_any(words, _OBLIGES):
            found = Wording.ASIDE
        elif not found and (opening or _contains_any(words, _WISHES)):
            found = Wording.WISH
    return found


def is_temporary(text: str) -> bool:
    """Tell whether a text describes how things stand at the moment."""
    prose = _prose(text)
    return prose.startswith("status:") or _contains_any(_words(prose), _TEMPORARIES)


def says_always(text: str) -> bool:
    return _contains_any(_words(_prose(text)), _FOR_EVER)


def describes_person(text: str, author: str | None) -> bool:
    """Tell whether a text says who its author is, what they like, or how to talk to them."""
    words = _words(_prose(text))
    if _ABOUT_ONESELF.search(words) or _LANGUAGE_OF_REPLIES.search(text[:_MOST_READ]):
        return True
    if _contains_any(words, _ABOUT_ONESELF_UNSPACED):
        return True
    return any(re.search(f" {re.escape(name)} {_TASTES}s ", words) for name in _names(author))


def mentions_person(preference: str, author: str | None) -> bool:
    """Tell whether a preference refers to a person, by a word such as "I" or by the author's name.

    Such a preference is not a rule for everyone.
    """
    prose = _prose(preference)
    names = [f" {name}{ending} " for name in _names(author) for ending in ("", "'s")]
    words = _words(prose.replace("i.e.", ""))
    return _contains_any(words, (*_PERSONS, *names)) or _contains_any(
        prose, _PERSONAL_UNSPACED.split(",")
    )


def _names(author: str | None) -> list[str]:
    """Return the author's first name, as a list: ["bob"] for "Bob Meyer" or "bob@example.com"."""
    return re.findall(r"[^\W\d_]{2,}", (author or "").lower())[:1]


CLIPPED_TAG = "clipped:"  # followed by the host, on an imported note that was saved from the web

# The `rule_certainty` for each `Wording`, from PLAIN to RULE. A brief sorts its rules by it.
_CERTAINTY = {"identity": (0.8, 0.8, 0.8, 0.9), "preference": (0.4, 0.7, 0.8, 0.9)}
_OTHER_CERTAINTY = (0.0, 0.0, 0.2, 0.5)
_TEMPORARY_CERTAINTY = 0.1

_FIRST_HAND = ("explicit", "conversation")  # source types
_WEB_ADDRESS = re.compile(
    r"(?:[\s<(]*(?:(?!file:)[a-z][a-z0-9+.-]+://|mailto:|(?=www\.|[\w.-]+\.(?:com|org|net|io)/"
    # A folder may be named config.dev, so with any other ending the host needs three parts.
    r"|[\w.-]+\.com$|[\w-]+\.[\w.-]+\.[a-z]{2,}/))"
    r"|[\w-]{1,30}:? ?https?://)"  # after a tool's name, as in "WebFetch https://…"
    r"(?:[^/\\?#]*@)?([^/\\?#:\s]*)",
    re.IGNORECASE,
)


class Source(NamedTuple):
    """The fields of a memory that say where it came from."""

    source_type: str
    source_id: str | None
    extraction_method: str
    tags: Sequence[str]
    origin_type: str | None  # as the importer or an earlier classification left it


def origin_type(source: Source, rests_on_outside: bool = False) -> str:
    """Classify a source. A memory counts as imported only if the importer has marked it so."""
    is_structured = source.extraction_method == "structured_import"
    if is_structured and source.source_type == "conversation" and source.source_id is not None:
        return TURN
    if source.origin_type == LEARNED:
        # Only the owner's "keep" ends this state, so that an edit cannot share it with colleagues.
        return LEARNED
    is_imported = source.origin_type in (IMPORTED, TURN)
    is_read = (
        source.source_type == "api_response"
        or (source.source_type == "document" and not (is_imported and is_structured))
        or web_host(source.source_id, source.tags) is not None
    )
    if source.source_type not in _FIRST_HAND and (is_read or rests_on_outside):
        return OUTSIDE
    return IMPORTED if is_imported else STORED


def web_host(source_id: str | None, tags: Sequence[str] = ()) -> str | None:
    """Find the host of the web page that a memory came from. None if it came from no web page."""
    for tag in tags:
        if tag.startswith(CLIPPED_TAG):
            return tag.removeprefix(CLIPPED_TAG)
    address = _WEB_ADDRESS.match(source_id or "")
    return address[1] if address else None


def rule_certainty(content: str, category: str, source: Source, expires: bool) -> float:
    """Estimate how surely a memory is a rule, from 0 (not a rule) to 0.9."""
    wording = wording_of(content, source.tags)
    is_agent_report = source.source_type in ("agent_inference", "observation")
    if wording is Wording.ASIDE and is_agent_report and category in ("lesson", "fact", "strategy"):
        return 0.0  # An agent's report of a fault often ends in advice, which is not a rule.
    certainty = _CERTAINTY.get(category, _OTHER_CERTAINTY)[wording]
    if certainty and (expires or is_temporary(content)):
        # "Do not merge it yet" is temporary, but "Told again today: never push to main" lasts.
        lasts = category in _CERTAINTY or says_always(content)
        return _TEMPORARY_CERTAINTY if lasts else 0.0
    return certainty


def is_personal(content: str, category: str, tags: Sequence[str], author: str | None) -> bool:
    """Tell whether a memory is about its author, and so says nothing about a colleague's work."""
    if category == "identity" or describes_person(content, author):
        return True
    return category == "preference" and (
        wording_of(content, tags) is Wording.PLAIN or mentions_person(content, author)
    )
