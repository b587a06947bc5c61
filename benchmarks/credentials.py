"""Measures how many keys the credential guard misses, and how much ordinary text it refuses.

Keys are generated in their issuers' formats, and put into sentences and after escapes. Each
paragraph of the text files under the FOLDERS is taken to hold none; those that are refused are
listed, since manuals do quote keys.
"""

import base64
import gzip
import json
import random
import re
import string
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from memory_fts.core import credentials

_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "-_",
    "b": string.ascii_letters + string.digits + "+/",
    "C": string.ascii_uppercase + "234567",
    "h": "0123456789abcdef",
    "d": string.digits,
}
# <a36> stands for 36 random characters of the alphabet "a".
FORMATS = """
    AKIA<C16> ASIA<C16> aws_secret_access_key=<b40> ABSK<b120> ghp_<a36> gho_<a36> ghs_<a36>
    github_pat_<a22>_<a59> glpat-<u20> glrt-<u20> gldt-<u20> glptt-<h40> sk-ant-api03-<u93>AA
    sk-ant-oat01-<u93>AA sk-or-v1-<h64> sk-proj-<u74>T3BlbkFJ<u74> sk-admin-<u58>T3BlbkFJ<u58>
    sk-<a20>T3BlbkFJ<a20> sk-<h32> gsk_<a52> xai-<a80> pplx-<a48> r8_<a37> hf_<a34>
    lsv2_pt_<h32>_<h10> xoxb-<d12>-<d13>-<a24> xoxp-<d12>-<d12>-<d13>-<h32> xoxe-1-<C146>
    xapp-1-<C11>-<d13>-<h64> https://hooks.slack.com/services/T<C10>/B<C10>/<a24>
    https://discord.com/api/webhooks/<d19>/<u68> <d10>:AA<u33> sk_live_<a99> rk_live_<a24>
    sk_test_<a24> whsec_<a32> sq0atp-<u22> shpat_<h32> AIza<u35> GOCSPX-<u28> ya29.<u160>
    AccountKey=<b86>== LTAI<a20> dop_v1_<h64> fo1_<u43> HRKU-AA<u58> sbp_<h40> pscale_pw_<u43>
    dapi<h32> dckr_pat_<u27> tskey-auth-<a12>-<a32> hvs.<u95> <a14>.atlasv1.<u67> pul-<h40>
    dp.pt.<a43> dp.st.dev.<a43> ops_eyJ<b250> AGE-SECRET-KEY-1<C58> npm_<a36> pypi-AgEIcHlw<u150>
    rubygems_<h48> SG.<u22>.<u43> xkeysib-<h64>-<a16> ATATT3<u186> lin_api_<a40> ntn_<d11><a35>
    PMAK-<h24>-<h34> glsa_<a32>_<h8> sntryu_<h64> SK<h32> pat<a14>.<h64> sha256~<u43> pnu_<a36>
    sgp_<h16>_<h40> mfts_<h64> eyJhbGciOiJIUzI1NiJ9.eyJ<u60>.<u43> PEM
""".split()  # noqa: SIM905
SETTINGS = (
    *("{}", "The key is {}.", "export KEY='{}'", "密钥{}を使う", '{{"env":"A=1\\n{}\\n"}}'),
    *("https://example.org/?next=key%3D{}%26a", "\x1b[1;32m{}\x1b[0m", "key\\u003d{}", "a\\t{}"),
    "\\033[31m{}",
)
_ENDINGS = {".md", ".rst", ".txt", ".pod", ".gz", ""}


def generate(form: str, rng: random.Random) -> str:
    if form == "PEM":
        body = base64.encodebytes(b"\x30\x82\x04" + rng.randbytes(300)).decode()
        return "-----BEGIN {0}-----\n{1}-----END {0}-----".format("RSA PRIVATE KEY", body)

    def fill(part: re.Match[str]) -> str:
        return "".join(rng.choices(_ALPHABETS[part[1]], k=int(part[2])))

    return re.sub(r"<(\w)(\d+)>", fill, form)


def missed(rounds: int) -> Counter[str]:
    """Count, for each format, the generated keys that the guard did not detect."""
    rng = random.Random(1)
    return Counter(
        form
        for form in FORMATS
        for setting in SETTINGS * rounds
        if not credentials.find(setting.format(generate(form, rng)))
    )


def _paragraphs(folder: Path) -> Iterator[tuple[Path, str]]:
    for file in sorted(folder.rglob("*")):
        if file.suffix in _ENDINGS and file.is_file():
            data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            if b"\0" not in data:
                paragraphs = data.decode(errors="replace").split("\n\n")
                yield from ((file, text) for text in paragraphs if text.strip())


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=100, show_default=True, help="Keys for a format and a setting.")
def main(folders: tuple[Path, ...], rounds: int) -> None:
    passed = missed(rounds)
    seen, refused = set(), []
    for file, text in (each for folder in folders for each in _paragraphs(folder)):
        if text not in seen and (kind := credentials.find(text)):
            redacted = credentials.redact(text)
            place = redacted.index(credentials.REDACTED)
            refused.append(f"{file}: {kind}: {text[max(place - 30, 0) : place + 40]}")
        seen.add(text)
    report = {
        "formats": len(FORMATS),
        "keys": len(FORMATS) * len(SETTINGS) * rounds,
        "keys_missed": passed.total(),
        "missed_by_format": passed,
        "paragraphs": len(seen),
        "paragraphs_refused": len(refused),
        "refused": refused,
    }
    click.echo(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
