"""CSV files whose text a spreadsheet does not run as a formula."""

from typing import Any

import pandas as pd

# The apostrophe is escaped too, so that removing one always gives the original back.
_NEEDS_ESCAPE = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def escape_cell(value: Any) -> Any:
    """Put an apostrophe before text that starts like a formula. Numbers pass through."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_NEEDS_ESCAPE) else value


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].startswith(_NEEDS_ESCAPE) else text


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8, without the index. A missing value is an empty cell."""
    text_columns = frame.columns.difference(frame.select_dtypes(["number", "bool"]).columns)
    escaped = frame.assign(**{name: frame[name].map(escape_cell) for name in text_columns})
    text = escaped.rename(columns=escape_cell).to_csv(index=False, lineterminator="\n", float_format="%.12g")
    return text.encode(errors="backslashreplace")
