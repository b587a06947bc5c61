"""Decides what a memory is: where its words come from, and whether it is a rule or personal.

This runs once, when the memory is written. Everything else reads the stored answers.
"""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from .records import IMPORTED, LEARNED, OUTSIDE, STORED, TURN


def _phrases(listed: str) -> tuple[str, ...]:
    """Split a list at its commas, and pad each phrase with spaces to match whole words."""
    return tuple(f" {phrase} " for phrase in listed.split(","))


CLIPPED_TAG = "clipped:"  # followed by the host, on an imported note that was saved from the web

_FIRST_HAND = ("explicit", "conversation")  # the source types for a person's own words
_FROM_AGENT = ("agent_inference", "observation")  # and those for an agent's
_WEB_ADDRESS = re.compile(
    r"(?:[\s<(]*(?:(?!file:)[a-z][a-z0-9+.-]+://|mailto:|(?=www\.|[\w.-]+\.(?:com|org|net|io)/"
    # A folder may be named config.dev, so with any other ending the host needs three parts.
    r"|[\w.-]+\.com$|[\w-]+\.[\w.-]+\.[a-z]{2,}/))"
    r"|[\w-]{1,30}:? ?https?://)"  # after a tool's name, as in "WebFetch https://…"
    r"(?:[^/\\?#]*@)?([^/\\?#:\s]*)",
    re.IGNORECASE,
)

# The `rule_certainty` for each `Wording`, from PLAIN to RULE. A brief sorts its rules by it.
_CERTAINTY = {"identity": (0.8, 0.8, 0.8, 0.8, 0.9), "preference": (0.4, 0.7, 0.8, 0.8, 0.9)}
_OTHER_CERTAINTY = (0.0, 0.0, 0.2, 0.2, 0.5)
_TEMPORARY_CERTAINTY = 0.1

# These word lists tell whether a text reads as a rule, as temporary, or as personal.
# They are a first guess, which the fields `rule` and `personal` correct. Do not add a word to mend
# one sentence.

# These phrases begin an order that is meant to last.
_OPENERS = _phrases(
    "never,always,do not,don't,dont,avoid,under no circumstances,from now on,going forward,"
    "ask before,ask first,check with,prefer,only use,use only,only ever,whenever,every time,"
    "make sure,be sure to,remember to,forbidden,"
    "nie,niemals,bitte nicht,bitte immer,immer,"
    "nunca,siempre,jamás,sempre,jamais,ne jamais,toujours,"
    "non fare mai,nooit,altijd,никогда,всегда,нельзя,asla,her zaman,nigdy,zawsze"
)
_NOT_ORDERS = _phrases(
    "never mind,do not know,don't know,never knew,never got,never seen,never saw"
)
# These phrases make a sentence a rule, wherever they stand in it.
_BINDING = _phrases(
    "must never,must not,mustn't,must always,should never,should always,may never,"
    "is forbidden,are forbidden,is banned,are banned,not allowed,not permitted,off limits,"
    "without asking,without approval,without permission,no exceptions,"
    "we never,we always,you never,you always,never to,to never,to always,"
    "darf nie,darf nicht,dürfen nie,dürfen nicht,muss immer,verboten,prohibido,nunca se debe,"
    "interdit,ne doit jamais,proibido,vietato,запрещено,yasak"
)
# The UNSPACED lists are for scripts without spaces between words, and match anywhere in a text.
_BINDING_UNSPACED = re.compile("禁止|不要|不得|必须|必須|务必|绝不|始终|必ず|絶対|절대|항상|금지")
# These idioms, such as "no matter", contain one of those words and are no rule.
_IDIOMS_UNSPACED = re.compile("不要[紧緊钱錢]|不得[不了已]|[怪舍捨巴恨记記]不得")
# These words make a preference a rule, and are weaker evidence in other categories.
_OBLIGING = _phrases("must,mandatory,approval,sign-off,insists")
_WISHING = _phrases(
    "never,always,only,no,not,wants,prefers,likes,expects,needs,requires,should,has to"
)
_VERBS = _phrases(
    "use,run,keep,ask,write,put,give,show,get,check,add,commit,test,prefix,name,answer,reply,"
    "respond,explain,follow,include,leave,stop,treat,tell,format,pin,confirm,call,store,wait,"
    "be,lead,start,open,create,make,skip,report,say,update,send,address,cite,mark"
)
_TAGS = ("rule", "convention", "conventions", "guideline", "guidelines", "guardrail")
# The last three count only as a label ("Policy: ..."), since as tags they mostly name a topic.
_LABELS = (*_TAGS, "rules", "policy", "constraint")
_TEMPORARY = _phrases(
    "currently,for now,right now,at the moment,today,tonight,tomorrow,yesterday,this morning,"
    "this afternoon,this week,this sprint,in progress,wip,todo,waiting on,waiting for,blocked on,"
    "blocked by,yet,temporarily,next step,next steps,left off,halfway"
)
_FOR_EVER = _phrases("never,always,from now on,going forward")
# These words show that a preference is about a person, or about how an agent talks to them.
_PERSONAL = _phrases(
    "i,i'm,i'd,i've,me,my,mine,myself,he,she,him,his,her,the user,the user's,personally,"
    "prefers,likes,dislikes,hates,loves,wants,"
    "answer,answers,reply,replies,explain,explanations,tone,concise,terse,"
    "ich,mich,mir,mein,meine,je,moi,yo,mi,я,мне,меня"
)
_PERSONAL_UNSPACED = ("我", "私は", "私に", "나는", "저는")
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

_WORD = re.compile(r"\w+(?:['/-]\w+)*")  # "always-on" is one word
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！]")
_CLAUSE_END = re.compile(r"[:;]\s+|\s[-–—>›]\s|\n")
_LEAD_IN = re.compile(r"\W*(?:please|but|so|and) ")
_TIME_CLAUSE = re.compile(r"\W*(?:before|after|when) \w+ing\b[^,]*, ")  # "Before flashing, get..."
_LABEL = re.compile(r"\W*(?:\w+ )?(\w+)\W*:")
_FIRST_NAME = re.compile(r"[^\W\d_]{2,}")  # "bob" in "bob meyer" or "bob@example.com"
_QUOTED = re.compile(r'"[^"\n]*"|`[^`\n]*`|“[^”\n]*”|\'(?<!\w\')[^\'\n]*\'(?!\w)')
_OPENING_LENGTH = 40  # how many characters of a clause are compared with the opening phrases
# Only this many characters are read, since a late "never" does not make a long document a rule.
_MOST_READ = 1_500


class Wording(IntEnum):
    """How strongly a text is worded as a rule."""

    PLAIN = 0
    WISH = 1  # "Use uv.", "Ada wants short replies."
    ASIDE = 2  # a rule after an account of something else: "The deploy hung. Always use the VPN."
    REQUIREMENT = 3  # "must" in the first clause: "Migrations must be reversible."
    RULE = 4  # "Never push to main."


class Source(NamedTuple):
    """The fields of a memory that say where it came from."""

    source_type: str
    source_id: str | None
    extraction_method: str
    tags: Sequence[str]
    origin_type: str | None  # as the importer or an earlier classification left it


class Text(NamedTuple):
    """A memory's text, in the forms that the classification reads."""

    start: str  # its first characters, as written
    prose: str  # those in lower case, without quotations
    words: str  # the prose without punctuation
    wording: Wording


def origin_type(source: Source, rests_on_outside: bool = False) -> str:
    """Classify where a memory's text comes from, and return the value for its `origin_type`.

    The text is a message of an imported conversation (TURN), a result of `learn` (LEARNED),
    third-party content such as a web page (OUTSIDE), another import (IMPORTED), or what a caller
    stored directly (STORED). `rests_on_outside` says that the memory is derived from an OUTSIDE
    one.
    """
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


def wording_of(text: str, tags: Sequence[str]) -> Wording:
    return parse(text, tags).wording


def parse(content: str, tags: Sequence[str]) -> Text:
    """Prepare a memory's text for `rule_certainty` and `is_personal`."""
    start = content[:_MOST_READ]
    # Quotations are dropped, since the error 'name must not be null' is no rule.
    prose = _QUOTED.sub("…", start.replace("’", "'")).lower().strip()
    sentences = {sentence: _words(sentence) for sentence in _SENTENCE_END.split(prose)}
    words = sentences.get(prose) or _words(prose)  # most memories are a single sentence
    label = _LABEL.match(prose)
    is_labelled = (label and label[1] in _LABELS) or any(tag.lower() in _TAGS for tag in tags)
    return Text(start, prose, words, Wording.RULE if is_labelled else _wording(sentences))


def rule_certainty(text: Text, category: str, source_type: str, expires: bool) -> float:
    """Estimate how surely a memory is a rule, from 0 (not a rule) to 0.9."""
    is_report = source_type in _FROM_AGENT and category in ("lesson", "fact", "strategy")
    if is_report and text.wording is Wording.ASIDE:
        return 0.0  # An agent's report of a fault often ends in advice, which is not a rule.
    certainty = _CERTAINTY.get(category, _OTHER_CERTAINTY)[text.wording]
    if certainty and (expires or _is_temporary(text)):
        # "Do not merge it yet" is temporary, but "Told again today: never push to main" lasts.
        lasts = category in _CERTAINTY or _contains_any(text.words, _FOR_EVER)
        return _TEMPORARY_CERTAINTY if lasts else 0.0
    return certainty


def is_personal(text: Text, category: str, author: str | None) -> bool:
    """Tell whether a memory is about its author, and so says nothing about a colleague's work."""
    found = _FIRST_NAME.search((author or "").lower())
    first_name = found[0] if found else None
    if category == "identity" or _describes_author(text, first_name):
        return True
    return category == "preference" and (
        text.wording is Wording.PLAIN or _mentions_person(text, first_name)
    )


def _wording(sentences: dict[str, str]) -> Wording:
    """Rate how strongly a text is worded as a rule, by its most commanding sentence.

    `sentences` maps each sentence to its form without punctuation, from `_words`.
    """
    found = Wording.PLAIN
    for place, (sentence, words) in enumerate(sentences.items()):
        words = words.replace(" must have ", " ")
        clauses = _CLAUSE_END.split(sentence)
        opening = max(map(_opening, clauses))
        is_binding = _contains_any(words, _BINDING) or (
            not sentence.isascii() and _BINDING_UNSPACED.search(_IDIOMS_UNSPACED.sub("", sentence))
        )
        if opening is Wording.RULE or is_binding:
            return max(found, Wording.ASIDE) if place else Wording.RULE
        if _contains_any(words, _OBLIGING):
            opens = not place and " must " in words and " must " in _words(clauses[0])
            found = max(found, Wording.REQUIREMENT if opens else Wording.ASIDE)
        elif not found and (opening or _contains_any(words, _WISHING)):
            found = Wording.WISH
    return found


def _opening(clause: str) -> Wording:
    """Tell how strongly the first words of a clause give an order."""
    if time_clause := _TIME_CLAUSE.match(clause):
        is_order = _words(clause[time_clause.end() :]).startswith(_OPENERS + _VERBS)
        return Wording.RULE if is_order else Wording.PLAIN
    lead_in = _LEAD_IN.match(clause)
    words = _words(clause[lead_in.end() if lead_in else 0 :][:_OPENING_LENGTH])
    if words.startswith(_OPENERS) and not words.startswith(_NOT_ORDERS):
        return Wording.RULE
    return Wording.WISH if words.startswith(_VERBS) else Wording.PLAIN


def _is_temporary(text: Text) -> bool:
    """Tell whether a text describes how things stand at the moment."""
    return text.prose.startswith("status:") or _contains_any(text.words, _TEMPORARY)


def _describes_author(text: Text, first_name: str | None) -> bool:
    """Tell whether a text says who its author is, what they like, or how to talk to them."""
    if _ABOUT_ONESELF.search(text.words) or _LANGUAGE_OF_REPLIES.search(text.start):
        return True
    if _contains_any(text.words, _ABOUT_ONESELF_UNSPACED):
        return True
    return bool(first_name and re.search(f" {re.escape(first_name)} {_TASTES}s ", text.words))


def _mentions_person(text: Text, first_name: str | None) -> bool:
    """Tell whether a text refers to a person, by a word such as "I" or by the author's name."""
    names = (f" {first_name} ", f" {first_name}'s ") if first_name else ()
    words = _words(text.prose.replace("i.e.", ""))
    return _contains_any(words, _PERSONAL + names) or _contains_any(text.prose, _PERSONAL_UNSPACED)


def _words(text: str) -> str:
    """Drop a text's punctuation, and put one space before and after each word."""
    return f" {' '.join(_WORD.findall(text))} "


def _contains_any(words: str, phrases: Iterable[str]) -> bool:
    return any(map(words.__contains__, phrases))
