"""Tables as text."""

import io

import numpy as np
import pytest

from timeclust.export.columns import columns_of, objects
from timeclust.export.writers import write_table


def written(rows, table_format):
    out = io.BytesIO()
    write_table(rows, table_format, out)
    return out.getvalue()


@pytest.mark.parametrize("table_format", ["tsv", "csv"])
@pytest.mark.parametrize("odd", ["=1", "''-1", "'plain", '"', "\tx", "a\n=b", "a,b", "", None, 1, True, 0.1234567])
def test_columns_are_written_as_their_rows_are(table_format, odd):
    def table():
        columns = objects([odd, "a"]), objects(["a", odd]), objects([-1, odd]), np.array([-1, 2]), np.array([0.5, 1e9])
        return columns_of(("=first", "last", "mixed", "whole", "fraction"), *columns)

    assert written(table(), table_format) == written(list(table()), table_format)
