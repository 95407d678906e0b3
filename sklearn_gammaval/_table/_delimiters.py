"""Detection of a delimited file that was read with the wrong delimiter."""

import re
from typing import Any

import numpy as np
import pandas as pd

_DELIMITERS = (";", "\t", "|", ",", " ")
_INSPECTED_ROW_COUNT = 50
_MAX_UNNAMED_LEVELS = 2  # as many as `pandas.concat` makes
_NUMERIC_FIELD = re.compile(r"\s*[+-]?\d[\d.,]*\s*")


def check_delimiter(table: Any) -> None:
    """Raise ValueError if `table` appears to have been read with the wrong field delimiter.

    That is, its header and most rows still split into equally many fields. It also raises for a
    single column with over `_MAX_UNNAMED_LEVELS` index levels, all unnamed, which indicates a
    misread header. Only a DataFrame is checked, in its first `_INSPECTED_ROW_COUNT` rows and
    columns.
    """
    if not isinstance(table, pd.DataFrame):
        return
    is_single_column = table.shape[1] == 1
    header = ",".join(map(str, table.columns[:_INSPECTED_ROW_COUNT]))
    # Column names often contain spaces and commas, so these count only in a single column.
    delimiters = _DELIMITERS if is_single_column else [d for d in ";\t" if d in header]
    if not delimiters:
        return
    # Rows with more commas than the header, such as decimal commas, put fields into the index.
    cells = table.iloc[:_INSPECTED_ROW_COUNT, :_INSPECTED_ROW_COUNT]
    index = cells.index.to_frame().to_numpy(object)
    has_fields_in_index = not isinstance(table.index, pd.RangeIndex) and any(
        d in header for d in ";\t|"
    )
    rows = (
        np.hstack([index, cells.to_numpy(object)])
        if has_fields_in_index
        else cells.to_numpy(object)
    )
    lines = [",".join(map(str, row)) for row in rows]
    for delimiter in delimiters:
        if _is_delimited(header, lines, delimiter, has_header=isinstance(table.columns[0], str)):
            decimal = ', decimal=","' if has_fields_in_index else ""
            raise ValueError(
                f"Column {table.columns[0]!r} contains several fields, so the file was read with "
                f"the wrong delimiter. Read it again with sep={delimiter!r}{decimal}."
            )
    if (
        is_single_column
        and table.index.nlevels > _MAX_UNNAMED_LEVELS
        and not any(table.index.names)
    ):
        raise ValueError(
            f"X has the single column {table.columns[0]!r} and {table.index.nlevels} unnamed index "
            "levels, so the file's first line is not its header. Read it again with skiprows."
        )


def _is_delimited(header: str, lines: list[str], delimiter: str, *, has_header: bool) -> bool:
    """Return whether `delimiter` splits most `lines` into as many fields as `header`, at least 2.

    Without `has_header`, the first line sets the field count. Some field must also be numeric if
    `has_header` is False, or if `delimiter` is a space or a comma. A space, or a comma without a
    header, requires a decimal point too.
    """
    fields = [line.split(delimiter) for line in lines]
    field_count = len(header.split(delimiter) if has_header else fields[0])
    if field_count < 2 or np.mean([len(row) == field_count for row in fields]) <= 0.5:
        return False
    if has_header and delimiter not in " ,":
        return True
    # One amount with a decimal comma or grouped thousands also splits, but into short digit runs.
    numbers = [[text for text in row if _NUMERIC_FIELD.fullmatch(text)] for row in fields]
    if delimiter == ",":
        return any(numbers) and (has_header or any("." in line for line in lines))
    has_decimals = any("." in text for row in numbers for text in row[:-1])
    return has_decimals if delimiter == " " else any(numbers)
