"""Saves a table in each format, and reads one back as plain values."""

import io

import openpyxl
import pandas as pd

from certify.formats.target_settings import Reading
from certify.tables.columns import profile
from certify.tables.readers import open_table


def parquet(frame):
    frame.to_parquet(buffer := io.BytesIO(), row_group_size=70)
    return buffer.getvalue()


def jsonl(frame):
    return frame.to_json(orient="records", lines=True, double_precision=15).encode()


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def xlsx(frame):
    return saved(workbook(Cases=[list(frame), *frame.to_numpy().tolist()]))


def read(path, **settings):
    """The table, and its cells by column: numbers where it holds those, or else texts."""
    table = open_table(path, Reading(**settings))
    columns, _ = profile(table)
    values = {name: [] for name in columns}
    for rows in table.batches():
        for name, column in columns.items():
            column.require_certain()
            if column.kind == "number" and not column.codes:
                values[name] += [None if pd.isna(n) else n for n in column.numbers(rows.cells)]
            else:
                indices, texts = column.encode(rows.cells)
                values[name] += [texts[index] for index in indices]
    return table, values
