"""Each folder of cases/ is a small log with one kind of fault, and its right answer (model-labelled)."""

import gzip
from pathlib import Path

import pytest
from helpers import table

CASES = sorted((Path(__file__).parents[1] / "cases").iterdir())
SAVED_AS = {
    "it is": lambda text: text,
    "crlf": lambda text: text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text.removeprefix(b"\xef\xbb\xbf"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda text: b"\n".join(
        line if b" stdout P " in line or line.endswith(b"\r") else line + b"  " for line in text.split(b"\n")
    ),
    "junk on top": lambda text: b"not a log line\n" * 300 + text,
    "after nuls": lambda text: bytes(5000) + text,
    "no last newline": lambda text: text.rstrip(b"\r\n"),
}


@pytest.mark.parametrize(
    "saved_as", ["it is", *(pytest.param(form, marks=pytest.mark.slow) for form in list(SAVED_AS)[1:])]
)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(cli, case, saved_as):
    arguments = (case / "args").read_text().splitlines() if (case / "args").exists() else []
    inputs = sorted(case.glob("input*"))
    if saved_as != "it is":
        for place, path in enumerate(inputs):
            text = path.read_bytes()
            inputs[place] = Path(path.name)
            inputs[place].write_bytes(SAVED_AS[saved_as](gzip.decompress(text) if text[:2] == b"\x1f\x8b" else text))
    events = cli("parse", *arguments, *inputs).stdout_bytes
    found, expected = (
        table(cli("export", "views", stdin=events).stdout),
        table((case / "expected.tsv").read_text("utf-8")),
    )
    columns = expected[0] if expected else []
    assert [{name: row[name] for name in columns} for row in found] == expected, (case / "why.txt").read_text()
