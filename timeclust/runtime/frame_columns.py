"""The columns of a pandas or Polars frame, and their conversion to types that DuckDB reads without loss."""

from collections.abc import Iterator
from typing import Any

# A column's name, which has dots if it is a nested field, and its series.
Column = tuple[str, Any]


def of_pandas(frame: Any) -> list[Column]:
    """A pandas frame's columns. A named index is one too."""

    def leaves(name: str, series: Any) -> Iterator[Column]:
        if hasattr(series, "struct"):
            for key, inner in series.struct.explode().items():
                yield from leaves(f"{name}.{key}", inner)
        else:
            yield name, series

    levels = [name for name in frame.index.names if name and name not in frame.columns]
    index = [(str(name), frame.index.get_level_values(name).to_series()) for name in levels]
    return index + [leaf for name, series in frame.items() for leaf in leaves(str(name), series)]


def of_polars(frame: Any) -> list[Column]:
    """A Polars frame's columns."""
    import polars as pl

    def leaves(name: str, series: Any) -> Iterator[Column]:
        if series.dtype == pl.Struct:
            for inner in series.struct.unnest():
                yield from leaves(f"{name}.{inner.name}", inner)
        else:
            yield name, series

    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    return [leaf for series in frame for leaf in leaves(series.name, series)]


def plain_pandas(columns: dict[str, Any]) -> Any:
    """A frame of numbers, times without a zone, and text. As text, a time keeps the zone that DuckDB would drop."""
    import numpy as np
    import pandas as pd

    def plain(series: Any) -> Any:
        if series.dtype.kind == "f":
            return series.to_numpy(float, na_value=np.nan)
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuM":
            return series.to_numpy()
        return series.astype("string").array

    return pd.DataFrame({name: plain(series) for name, series in columns.items()})


def plain_polars(columns: dict[str, Any]) -> Any:
    """A frame of floats and text. As text, a time keeps the zone that DuckDB would drop."""
    import polars as pl

    def plain(series: Any) -> Any:
        if series.dtype.is_float():
            return series.cast(pl.Float64)
        if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
            return pl.Series(list(map(_text, series.to_list())), dtype=pl.String)
        return series.cast(pl.String)

    return pl.DataFrame({name: plain(series) for name, series in columns.items()})


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)
