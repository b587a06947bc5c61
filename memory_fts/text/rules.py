"""Whether a text reads as a standing rule, or as passing status."""

import re
from enum import IntEnum

# Lists are joined by commas. These begin an order that is meant to last.
_OPENERS = (
    "never,always,do not,don't,dont,avoid,under no circumstances,from now on,going forward,"
    "ask before,ask first,check with,prefer,only use,use only,only ever,whenever,every time,"
    "make sure,be sure to,remember to,forbidden,"
    "nie,niemals,immer,nunca,siempre,jamás,sempre,jamais,ne jamais,toujours,"
    "non fare mai,nooit,altijd,никогда,всегда,нельзя,asla,her zaman,nigdy,zawsze"
)
# These make a rule wherever they stand.
_BINDING = (
    "must never,must not,mustn't,must always,should never,should always,may never,"
    "is forbidden,are forbidden,is banned,are banned,not allowed,not permitted,off limits,"
    "without asking,without approval,without permission,no exceptions,"
    "we never,we always,you never,you always,never to,to never,to always,"
    "darf nie,darf nicht,dürfen nie,dürfen nicht,muss immer,verboten,prohibido,nunca se debe,"
    "interdit,ne doit jamais,proibido,vietato,запрещено,yasak"
)
_BINDING_UNSPACED = "禁止,不要,不得,必须,必須,务必,绝不,始终,必ず,絶対,절대,항상,금지"
# These make one in a preference, and hint at one elsewhere.
_OBLIGING = "must,mandatory,approval,sign-off,insists"
_WISHING = "never,always,only,no,not,wants,prefers,likes,expects,needs,requires,should,has to"
_VERBS = (
    "use,run,keep,ask,write,put,give,show,get,check,add,commit,test,prefix,name,answer,reply,"
    "respond,explain,follow,include,leave,stop,treat,tell,format,pin,confirm,call,store,wait,"
    "be,lead,start,open,create,make,skip,report,say,update,send,address,cite,mark"
)
_TAGS = "rule,convention,conventions,guideline,guidelines,guardrail"
_LABELS = f"{_TAGS},rules,policy,constraint"  # as tags these are mostly topics: returns, policy
_PASSING = (
    "currently,for now,right now,at the moment,today,tonight,tomorrow,yesterday,this morning,"
    "this afternoon,this week,this sprint,in progress,wip,todo,waiting on,waiting for,blocked on,"
    "blocked by,not yet,temporarily,next step,next steps,left off,halfway,status:"
)
_MOST_READ = 1_500  # characters; a long document that says "never" somewhere is no rule


class Wording(IntEnum):
    PLAIN = 0
    WISH = 1  # "Use uv.", "Ada wants short replies."
    ASIDE = 2  # a rule after an account of something else: "The deploy hung. Always use the VPN."
    RULE = 3  # "Never push to main."


def _any(words: str) -> str:
    return f"(?:{'|'.join(map(re.escape, words.split(',')))})(?!\\w)"


# Patterns are left to the cache of `re`: compiling them here would slow every command's start.
# "Always-on", "never mind" and "do not know" are no orders.
_OPENING = (
    rf"\W*(?:please |but |so |and )?(?:{_any(_OPENERS)}"
    r"(?![-/]| (?:mind|know|knew|got|seen|saw|had|been)\b)"
    r"|(?:before|after|when) \w+ing\b[^,]*, "
    rf"(?:always |never |do not |{_any(_VERBS)}))"
)
_BINDS = rf"\b{_any(_BINDING)}|{_BINDING_UNSPACED.replace(',', '|')}"
_OBLIGES = rf"\b{_any(_OBLIGING)}(?! have\b)"
_WISHES = rf"\b{_any(_WISHING)}|(?:^|[.;:] ){_any(_VERBS)}"
_LABELLED = rf"\W*(?:\w+ )?{_any(_LABELS)}\W*:"
_PASSES = rf"\b{_any(_PASSING)}|\byet[.,;]|\byet$"
_SENTENCE_END = r"[.!?]\s+|[。！]"
_CLAUSE_END = r"[:;]\s+|\s[-–—>›]\s|\n"
_QUOTED = r'"[^"\n]*"|`[^`\n]*`|“[^”\n]*”|(?<!\w)\'[^\'\n]*\'(?!\w)'


def _prose(text: str) -> str:
    """Without what it quotes: the error 'name must not be null' is nobody's rule."""
    return re.sub(_QUOTED, "…", text[:_MOST_READ].replace("’", "'")).lower().strip()


def wording(text: str, tags: list[str]) -> Wording:
    prose = _prose(text)
    if re.match(_LABELLED, prose) or any(tag.lower() in _TAGS.split(",") for tag in tags):
        return Wording.RULE
    for place, sentence in enumerate(re.split(_SENTENCE_END, prose)):
        clauses = re.split(_CLAUSE_END, sentence)
        if re.search(_BINDS, sentence) or any(re.match(_OPENING, clause) for clause in clauses):
            return Wording.ASIDE if place else Wording.RULE
    if re.search(_OBLIGES, prose):
        return Wording.ASIDE
    return Wording.WISH if re.search(_WISHES, prose) else Wording.PLAIN


def is_passing(text: str) -> bool:
    """Whether it tells how things stand at the moment."""
    return bool(re.search(_PASSES, _prose(text)))


def says_always(text: str) -> bool:
    return bool(re.search(r"\b(?:never|always|from now on|going forward)\b", _prose(text)))


def searches() -> list[str]:
    """FTS5 queries that between them find what may be a rule. The narrower comes first."""

    def phrases(words: str, prefix: str = "") -> str:
        return " OR ".join(f'{prefix}"{phrase}"' for phrase in words.split(","))

    return [
        f"content: ({phrases(_OPENERS, '^')} OR {phrases(_BINDING)}) OR tags: ({phrases(_TAGS)})",
        f"content: ({phrases(f'{_OPENERS},{_OBLIGING},{_LABELS}')} OR ^before OR ^after OR ^when)"
        f" OR pieces: ({phrases(_BINDING_UNSPACED)})",
    ]
