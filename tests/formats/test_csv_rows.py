"""The native cutting of CSV rows, against Python's csv module."""

import csv
import io

from hypothesis import given
from strategies import randoms

from bucketwise._native.reading import csv_rows

PIECES = [",", ",", ",", "\n", "\n", "\r\n", "\r", '"', '""', " ", "a", "é", "1234567", "abcdefgh", "abcdefghijklmnop"]


def by_the_module(text, is_padded):
    """Each row with its line, up to a row of several lines that is not strictly right, and whether there is none."""
    lines, rows, start = [*io.StringIO(text, newline=""), "end"], [], 0
    lines[-2:-1] = [line if line[-1] in "\r\n" else line + "\n" for line in lines[-2:-1]]
    for row in (reader := csv.reader(lines, skipinitialspace=is_padded)):
        try:
            if reader.line_num > start + 1:
                next(
                    csv.reader(
                        lines[start : min(reader.line_num, len(lines) - 1)], skipinitialspace=is_padded, strict=True
                    )
                )
        except csv.Error:
            return rows, False
        rows.append((start, row))
        start = reader.line_num
    return rows[:-1], True


@given(randoms)
def test_rows_are_those_of_the_csv_module(rng):
    for _ in range(30):
        text, is_padded, width = (
            "".join(rng.choices(PIECES, k=rng.randint(0, 60))),
            rng.random() < 0.5,
            rng.randint(1, 4),
        )
        due, is_whole = by_the_module(text, is_padded)
        columns, counts, lines, _, fault = csv_rows(text, ",", is_padded, width, True)
        assert (not fault, lines[:-1].tolist()) == (is_whole, [line for line, _ in due])
        assert counts.tolist() == [len(row) for _, row in due]
        assert [[values[codes[at]] for values, codes in columns] for at in range(len(due))] == [
            [*(row + [""] * width)[:width], "".join(row[width:])] for _, row in due
        ]
        assert all(len(set(values)) == len(values) for values, _ in columns)
