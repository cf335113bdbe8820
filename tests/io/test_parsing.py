"""Each quick way to read a column gives what a plain, slow way gives."""

from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from reportgen.io import dates as days
from reportgen.io.chunk import Chunk
from reportgen.io.columns import Coded, as_numpy, as_text, blanks
from reportgen.io.numbers import numbers
from reportgen.io.slices import crossed


def chunk_of(values, **settings):
    return Chunk({"x": pa.array(values)}, lambda row, _: f"row {row}", **settings)


@given(st.lists(st.lists(st.none() | st.floats(), max_size=20), min_size=1, max_size=4), st.integers(0, 12))
def test_buffers_are_read_as_arrow_converts_them(pieces, start):
    column = pa.chunked_array(pieces, pa.float64())[start:]
    np.testing.assert_array_equal(as_numpy(column, np.float64, np.nan), column.to_numpy())


@given(st.lists(st.sampled_from([None, "", " ", "a", " b"]), min_size=1))
def test_blanks_are_the_cells_without_text(cells):
    assert blanks(pa.array(cells, pa.string())).tolist() == [not (cell or "").strip() for cell in cells]


@given(
    st.lists(st.floats(allow_nan=False), min_size=1),
    st.sampled_from(["{!r}", "{:.17g}", "{:+.3E}", "{:.3f}", "{:,.2f}", "{:,.0f}"]),
    st.sampled_from(".,"),
)
def test_written_numbers_are_those_that_python_reads(values, form, mark):
    texts = [form.format(value) for value in values]
    written = texts if mark == "." else [text.translate(str.maketrans(".,", ",.")) for text in texts]
    assert numbers(chunk_of(written, decimal=mark), "x").tolist() == [float(text.replace(",", "")) for text in texts]


@given(
    st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2036, 1, 1), timezones=st.just(UTC)), min_size=1),
    st.integers(-48, 56),
    st.sampled_from(["%H:%M:%S%z", "%I:%M %p %z"]),
    st.sampled_from(["UTC", "America/New_York", "Asia/Kathmandu"]),
)
def test_times_give_one_day_by_pattern_by_strptime_and_as_timestamps(moments, quarter_hours, clock, zone):
    offset = timezone(timedelta(minutes=15 * quarter_hours))
    texts = pa.array([moment.astimezone(offset).strftime(f"%Y-%m-%d {clock}") for moment in moments])
    expected = [(moment.astimezone(ZoneInfo(zone)).date() - days.EPOCH).days for moment in moments]
    assert days.days_of_texts(texts, "%Y-%m-%d", zone).tolist() == expected
    assert days.days_of_texts(texts, f"%Y-%m-%d {clock}", zone).tolist() == expected
    assert days.days_of_stored(pa.array(moments), zone).tolist() == expected


@given(st.integers(0, 999), st.sampled_from([3, 5000]))
def test_crossed_columns_give_each_row_its_own_values_by_table_and_by_sorting(seed, width):
    rng = np.random.default_rng(seed)
    columns = [Coded(rng.integers(0, width, 60), [str(code // 2) for code in range(width)]) for _ in range(3)]
    grouping = crossed(columns, 60, AssertionError("more groups than rows"))
    expected = list(zip(*(np.array(names)[codes] for codes, names in columns), strict=True))
    assert [grouping.keys[code] for code in grouping.codes] == expected
    assert len(grouping.keys) == len(set(expected))


@given(
    st.lists(st.none() | st.integers(0, 2**31 - 1) | st.integers(1774746000 - 2, 1774746000 + 2), min_size=1),
    st.sampled_from(["s", "ms", "us", "ns"]),
    st.sampled_from(["UTC", "Europe/Berlin", "America/St_Johns", "+05:30"]),
)
def test_zoned_times_print_as_arrow_prints_them(seconds, unit, zone):
    column = pa.array(seconds, pa.timestamp("s", zone)).cast(pa.timestamp(unit, zone))
    assert as_text(column).equals(column.cast(pa.string()))
