"""Recognises unmistakable credentials: those that their issuer marks with a prefix or a frame.

Hashes, UUIDs, placeholders and talk about tokens are not among them. Nor are bare passwords, which
cannot be told from other words.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from .errors import InvalidInputError

REDACTED = "[credential removed]"

# For each kind: its prefixes, apart by spaces, and the pattern of what follows them.
_ALNUM = "[A-Za-z0-9]"
_SHAPES: dict[str, dict[str, str]] = {
    "an AWS access key": {"AKIA ASIA ABIA ACCA": r"[A-Z0-9]{16}\b", "ABSK": r"[\w+/]{100,}=*"},
    "a GitHub token": {"ghp_ gho_ ghu_ ghs_ ghr_": _ALNUM + "{30,}", "github_pat_": r"\w{40,}"},
    "a GitLab token": {
        "glpat- glrt- gldt- glptt- glft- glffct- glimt- gloas- glsoat- glcbt- glagent- GR1348941": (
            r"[\w-]{20,}(?:\.\w+)*"
        )
    },
    "an Anthropic key": {"sk-ant-": r"[a-z]{3,5}\d\d-[\w-]{20,}"},
    "an OpenRouter key": {"sk-or-v1-": _ALNUM + "{32,}"},
    "an OpenAI key": {
        "sk-proj- sk-svcacct- sk-admin- sk-None-": r"[\w-]{30,}",
        "sk-": _ALNUM + "{32,}",
    },
    "a Groq key": {"gsk_": _ALNUM + "{32,}"},
    "an xAI key": {"xai-": _ALNUM + "{60,}"},
    "a Perplexity key": {"pplx-": _ALNUM + "{40,}"},
    "a Replicate token": {"r8_": _ALNUM + "{37,}"},
    "a LangSmith key": {"lsv2_pt_ lsv2_sk_": r"[a-f0-9]{32}\w*"},
    "a Pinecone key": {"pcsk_": r"\w{50,}"},
    "a Tavily key": {"tvly- tvly-dev- tvly-prod-": _ALNUM + "{32,}"},
    "a Hugging Face token": {"hf_ api_org_": _ALNUM + "{34,}"},
    "a Slack token": {
        "xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs-": r"(?:\d{6}|\d-\w{10})[\w-]{10,}",
        "xapp-": r"\d-[\w-]{20,}",
        "hooks.slack.com": r"[/ ]+[a-z]+[/ ]+T\w+(?:[/ ]+\w+){0,2}[/ ]+\w{20,}",
    },
    "a Discord webhook": {"discord.com discordapp.com": r"/api/webhooks/\d{17,20}/[\w-]{60,}"},
    "a Telegram bot token": {":AA": r"(?<=\d{8}:AA)[\w-]{33}(?![\w-])"},
    "a Stripe key": {"sk_live_ rk_live_ sk_prod_ rk_prod_": _ALNUM + "{20,}"},
    "a webhook secret": {"whsec_": r"[A-Za-z0-9+/]{24,}=*"},
    "a Square token": {"sq0atp- sq0csp-": r"[\w-]{22,}"},
    "a Shopify token": {"shpat_ shpca_ shppa_ shpss_": "[a-fA-F0-9]{32,}"},
    "a Google key": {"AIza": r"[\w-]{35,}", "GOCSPX-": r"[\w-]{28,}", "ya29.": r"[\w.-]{50,}"},
    "an Azure key": {"AccountKey= SharedAccessKey=": r"[A-Za-z0-9+/]{43,}=*"},
    "an Alibaba Cloud key": {"LTAI": _ALNUM + r"{20}\b"},
    "a DigitalOcean token": {"dop_v1_ doo_v1_ dor_v1_": "[a-f0-9]{64,}"},
    "a Fly.io token": {"fo1_": r"[\w-]{43,}", "fm1a_ fm1r_ fm2_": r"[A-Za-z0-9+/]{100,}=*"},
    "a Heroku key": {"HRKU-": r"[\w-]{36,}"},
    "a Netlify token": {"nfp_": _ALNUM + "{36,}"},
    "a Supabase key": {"sbp_": "[a-f0-9]{40,}", "sb_secret_": r"[\w-]{30,}"},
    "a PlanetScale token": {"pscale_tkn_ pscale_pw_ pscale_oauth_": r"[\w.=-]{32,}"},
    "a Databricks token": {"dapi": r"[a-f0-9]{32}\b"},
    "a Docker token": {"dckr_pat_ dckr_oat_": r"[\w-]{27,}"},
    "a Tailscale key": {"tskey-": r"[a-z]+-\w{8,}-\w{20,}"},
    "a Vault token": {"hvs. hvb.": r"[\w-]{24,}"},
    "a Terraform token": {".atlasv1.": r"[\w=-]{60,}"},
    "a Pulumi token": {"pul-": r"[a-f0-9]{40}\b"},
    "a Doppler token": {"dp.pt. dp.st. dp.sa. dp.ct.": r"(?:[\w-]{2,35}\.)?" + _ALNUM + "{40,}"},
    "a 1Password token": {"ops_eyJ": r"[\w+/-]{100,}=*"},
    "an age key": {"AGE-SECRET-KEY-1": "[A-Z0-9]{50,}"},
    "an npm token": {"npm_": _ALNUM + "{36,}"},
    "a PyPI token": {"pypi-AgE": r"[\w-]{40,}"},
    "a RubyGems key": {"rubygems_": "[a-f0-9]{48,}"},
    "an Artifactory key": {"AKCp": _ALNUM + "{69,}"},
    "a SendGrid key": {"SG.": r"[\w-]{22}\.[\w-]{43,}"},
    "a Brevo key": {"xkeysib-": r"[a-f0-9]{64}-\w{16,}"},
    "an Atlassian token": {"ATATT3": r"[\w=-]{100,}"},
    "a Linear key": {"lin_api_": _ALNUM + "{40,}"},
    "a Notion token": {"ntn_": _ALNUM + "{40,}"},
    "a Figma token": {"figd_": r"[\w-]{40,}"},
    "a Postman key": {"PMAK-": "[a-f0-9]{24}-[a-f0-9]{34,}"},
    "a Grafana token": {"glsa_": r"\w{32,}", "glc_": r"[A-Za-z0-9+/]{32,}=*"},
    "a Sentry token": {"sntrys_ sntryu_": r"[\w+/=]{60,}"},
    "a New Relic key": {"NRAK-": _ALNUM + r"{27}\b"},
    "a memory-fts token": {"mfts_": "[a-f0-9]{64}"},
    "a JSON Web Token": {"eyJ": r"[\w-]{10,2000}\.ey[\w-]{10,}\.[\w-]{16,}"},
}

# A header alone is only talk about keys. The body is a long run of base64, or starts as DER or
# OpenSSH's format does.
_PRIVATE_KEY = r"""(?x)
    -----BEGIN\ [A-Z0-9\ ]{0,30}PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:[\s"',>+#*]{0,40}(?:Proc-Type|DEK-Info|Version|Comment):\ [^\n]{0,80}?(?=\n|\ \ |$)){0,4}
    [\s"',>+#*]{0,80}
    (?P<body>[A-Za-z0-9+/]{32,}|(?:MI[A-Z]|M[CH][A-Za-z0-9]|b3Bl)[A-Za-z0-9+/]{6,})
    (?:[^-]{0,20000}-----END\ [A-Z0-9\ ]{1,50}-----|(?:[\s"',>+#*]+[A-Za-z0-9+/]{16,})*=*)
"""
# What ends in a letter or a digit, yet stands between words: \n, \x3d, \u003d, %3D, =3D, colours.
_ESCAPE = (
    r"(?:\x1b|\\(?:e|033|x1[bB]|u001[bB]))?\[[\d;]{0,20}[mK]"
    r"|\\{1,4}(?:[nrtbfv0/]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})|%(?:25)?[0-7][0-9a-fA-F]|=3D"
)
_PLACEHOLDER = (
    r"(?i:example|placeholder|redacted|change_?me|replace_?me|your[_-]?(?:api|key|token|secret))"
    r"|x{8}|X{8}|0{16}"
)
_WORD = r"[a-z]{1,20}\d{0,2}|[A-Z]{1,20}\d{0,2}|[A-Z][a-z]{2,20}|\d{0,6}"

_SHORTEST_TOKEN = 20
# Turns each character that a token can hold into "x", so that a long run of them is a substring.
_TOKEN_LETTERS = bytes(120 if chr(n).isalnum() or chr(n) in "-_./+" else 32 for n in range(128))
_TOKEN_LETTERS += b" " * 128


class _Found(NamedTuple):
    start: int
    end: int
    kind: str


def find(text: str) -> str | None:
    """The kind of credential in the text, if there is one."""
    return next((found.kind for found in _search(text)), None)


def redact(text: str) -> str:
    """The text with `REDACTED` in the place of each credential."""
    kept, position = [], 0
    for found in sorted(_search(text)):
        if found.start >= position:
            kept += [text[position : found.start], REDACTED]
        position = max(position, found.end)
    return "".join(kept) + text[position:]


def refuse(values: Mapping[str, object]) -> None:
    """Raise if any text among the values holds a credential, without repeating it."""
    for name, value in values.items():
        text = " ".join(value) if isinstance(value, list) else value
        if isinstance(text, str) and len(text) >= _SHORTEST_TOKEN and (kind := find(text)):
            raise InvalidInputError(
                f"{name} holds what looks like {kind}; store where to find it instead, "
                "or set MEMORY_ALLOW_SECRETS=1."
            )


def _search(text: str) -> Iterator[_Found]:
    runs = text.encode(errors="replace").translate(_TOKEN_LETTERS)
    if b"x" * _SHORTEST_TOKEN not in runs and "PRIVATE KEY" not in text:
        return  # few texts need the patterns
    # Spaces of the same length keep the positions. The text as it came is searched too, since
    # what looks like an escape may be a token's first letter: C:\npm_...
    unescaped = re.sub(_ESCAPE, lambda escape: " " * len(escape[0]), text)
    for version in dict.fromkeys((unescaped, text)):
        if "PRIVATE KEY" in version:
            for match in re.finditer(_PRIVATE_KEY, version, re.ASCII):
                if not re.match(_PLACEHOLDER, match["body"]):
                    yield _Found(*match.span(), "a private key")
        for kind, prefix, pattern in _patterns():
            if prefix in version:  # so that a process compiles only the patterns that it needs
                for match in re.finditer(pattern, version, re.ASCII):
                    if not _is_placeholder(match["body"]):
                        yield _Found(*match.span(), kind)


@cache
def _patterns() -> list[tuple[str, str, str]]:
    """The kind, the prefix and the whole pattern of each shape."""
    word_start = f"(?<!{_ALNUM})"
    return [
        (kind, prefix, f"{word_start * prefix[0].isalnum()}{re.escape(prefix)}(?P<body>{body})")
        for kind, shapes in _SHAPES.items()
        for prefixes, body in shapes.items()
        for prefix in prefixes.split()
    ]


def _is_placeholder(body: str) -> bool:
    """Whether what follows a prefix is a stand-in or a name made of words, and not random."""
    parts = re.split("[-_./]", body)
    is_name = len(parts) >= 3 and all(re.fullmatch(_WORD, part) for part in parts)
    return is_name or bool(re.search(_PLACEHOLDER, body))
