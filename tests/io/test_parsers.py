"""Where a quick parser accepts a block, it reads what the careful one reads."""

import random
from typing import get_args

import numpy as np
import pytest

from reportgen.config.schema import DataFile, DataFormat
from reportgen.errors import ReportgenError
from reportgen.io import formats
from reportgen.io.chunk import Request
from reportgen.io.columns import categories, in_arrow_memory
from reportgen.io.files import File
from reportgen.io.formats.csv import DelimitedPart
from reportgen.io.formats.json import LinesPart
from reportgen.io.numbers import numbers

REQUEST = Request({"y": "category", "s": "number", "id": "text"})
FILES = 400


def test_the_config_knows_every_format():
    assert set(get_args(DataFormat)) == set(formats.FORMATS)


def reading(path):
    """The values that the rest of the program would get, or that the file is refused."""
    file, rows = File.at(str(path), path.name), []
    try:
        for chunk in formats.format_of(file, DataFile()).open(file, DataFile(), REQUEST).chunks():
            scores = [None if np.isnan(score) else score for score in numbers(chunk, "s").tolist()]
            rows += zip(texts(chunk, "y"), scores, texts(chunk, "id"), strict=True)
    except ReportgenError:
        return "refused"
    return rows


def texts(chunk, column):
    found = categories(chunk, column)
    return [name and name.strip() for name in np.array(found.names(), object)[found.codes]]


def usually(rng, plain, odd):
    return rng.choice(odd if rng.random() < 0.08 else plain)


ODD_TEXT = ["", " ", " a", "NA", "é", '"a"', '""', '"a""b"', '5" disk', '"a', 'a"', '"a"b', '"a" ', ' "a"', '"a\nb"']
ODD_TEXT += ['"a\rb"', '"a,b;c\td"', "a,b", "a\0b", "\ufeffa", "\xa0"]
ODD_NUMBERS = [
    "",
    " ",
    "NA",
    "nan",
    "NAN",
    "nan(1)",
    "+nan",
    "inf",
    "-Infinity",
    "1e400",
    "+1",
    " 0.5",
    "0.5 ",
    '"0.5"',
]
ODD_NUMBERS += ["1.200", "0,5", '"0,5"', "5%", ".5", "5.", "1e", "0x10", "1_0", "1d2", "true", "--1", "-", "."]


def csv_text(rng):
    delimiter, line_end = rng.choice(",;\t"), rng.choice(["\n", "\n", "\r\n", "\r"])
    header = rng.sample(["y", "s", "id", "unread"], 4)
    padding = usually(rng, [""], [delimiter, delimiter + delimiter])
    lines = [delimiter.join(header) + usually(rng, [""], [delimiter])]
    for _ in range(rng.randint(1, 4)):
        cells = [
            usually(rng, ["0.25", "1", "3e-2"], ODD_NUMBERS) if name == "s" else usually(rng, ["a", "1"], ODD_TEXT)
            for name in header
        ]
        row = delimiter.join(cells)
        lines.append(usually(rng, [row + padding], ["", " ", delimiter.join(["", "", "", ""]), row + delimiter, "a"]))
    return line_end.join(lines) + rng.choice([line_end, ""])


ODD_JSON = [
    "null",
    '""',
    '" "',
    '"a"',
    '"0,5"',
    "true",
    "1",
    "1.0",
    "1.50",
    "1e2",
    "-0",
    "0.1234567890123456789",
    "NaN",
]
ODD_JSON += ["Infinity", "Inf", "-NaN", "1e400", "12345678901234567890", "[1]", "{}", '"\\u00e9"', '"a\\nb"', "01"]


def json_text(rng):
    plain = {"y": rng.choice([["1", "0"], ['"a"', '"b"'], ["true", "false"], ["0.5", "1.0"]]), "s": ["0.25", "1"]}
    plain |= {"id": ["7", "8"]}
    lines = []
    for _ in range(rng.randint(2, 4)):
        keys = usually(rng, [list(plain)], [["s", "y", "id"], ["y", "s"], [*plain, "s"], ["Y", "s", "id"], []])
        pairs = [f'"{key}": {usually(rng, plain[key.lower()], ODD_JSON)}' for key in keys]
        lines.append("{" + ", ".join([*pairs, '"unread": [null]'][: rng.randint(3, 5)]) + "}")
    last = lines.pop()
    lines.append(usually(rng, [last], ["", " ", last + last, last[:-1], last.replace(",", ",\n"), "null"]))
    lines[1:1] = [""] * 200  # the top of a file is always read carefully
    return rng.choice(["\n", "\r\n"]).join(lines)


@pytest.mark.parametrize(
    ("name", "text_of", "quick"), [("a.csv", csv_text, DelimitedPart), ("a.jsonl", json_text, LinesPart)]
)
def test_the_quick_parser_agrees_with_the_careful_one(tmp_path, monkeypatch, name, text_of, quick):
    rng, path, parse, accepted = random.Random(0), tmp_path / name, quick.parse_with_arrow, []

    def counting(*arguments):
        columns = parse(*arguments)
        accepted.append(columns is not None)
        return columns

    for _ in range(FILES):
        text = text_of(rng)
        path.write_bytes(text.encode())
        monkeypatch.setattr(quick, "parse_with_arrow", lambda *_: None)
        careful = reading(path)
        monkeypatch.setattr(quick, "parse_with_arrow", counting)
        assert reading(path) == careful, text
    assert FILES / 4 < sum(accepted) < len(accepted)


def test_arrows_parsers_get_a_copy_that_holds_on_to_nothing_of_python():
    data = bytearray(b"y,s\n")
    copy = in_arrow_memory(data)
    data += b"1,0.5\n"  # raises while a buffer refers to it
    assert copy.to_pybytes() == b"y,s\n"
