"""What .xlsx, .xls and .ods have in common, and formulas that were never calculated."""

import io
import zipfile
from datetime import date
from xml.sax.saxutils import escape

import pytest
import xlsxwriter
import xlwt

from certify.errors import InputError
from tests.support import RATIO
from tests.table_forms import read

RECORDED = {"favorable": 1, "protected": ["sex"]}
DECISIONS = [("F", int(n < 9)) for n in range(20)] + [("M", 1)] * 20  # Rates 0.45 and 1.


def xls(sheets, edit=lambda sheet: None):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        for line, row in enumerate(rows):
            for at, value in enumerate(row):
                value, shown = value if isinstance(value, tuple) else (value, "General")
                value = xlwt.Formula(value[1:]) if str(value).startswith("=") else value
                sheet.write(line, at, value, xlwt.easyxf(num_format_str=shown))
        edit(sheet)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def ods_cell(value):
    if str(value).startswith("<table:"):
        return value
    if str(value).startswith("="):
        return f'<table:table-cell table:formula="of:{value}"/>'
    kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    return cell(f"office:value-type={kind}", escape(str(value)))


def cell(attributes, text, comment=""):
    return f"<table:table-cell {attributes}>{comment}<text:p>{text}</text:p></table:table-cell>"


def ods(sheets, edit=lambda content: content):
    """As LibreOffice does, it fills each sheet up with blank cells and rows."""
    blank = '<table:table-cell table:number-columns-repeated="16000"/>'
    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(
            f"<table:table-row>{''.join(map(ods_cell, r))}{blank}</table:table-row>" for r in rows
        )
        + f'<table:table-row table:number-rows-repeated="1048000">{blank}</table:table-row>'
        + "</table:table>"
        for name, rows in sheets.items()
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        content = f"<office:document-content {spaces}>{body}</office:document-content>"
        archive.writestr("content.xml", edit(content))
    return buffer.getvalue()


def xlsx(sheets, edit=lambda sheet: None):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, row)
            edit(sheet)
    return buffer.getvalue()


def ratio(project):
    return project.finding["estimate"]


@pytest.mark.parametrize("save", [xls, ods])
def test_the_sheet_is_chosen_as_in_any_workbook(project, save):
    rows = [["Title"], ["g", "n"], ["a", 1.234], ["b", 2]]
    table, values = read(project.write("d", save({"Notes": [["Hello"]], "Test": rows})))
    assert (values, table.reading.sheet) == ({"g": ["a", "b"], "n": [1.234, 2]}, "Test")
    assert table.kind == save.__name__
    with pytest.raises(InputError, match='"Train" or "Test"'):
        read(project.write("d", save({"Train": rows, "Test": rows})))


KINDS = {
    "zip": ["07", "12"],
    "day": ["2024-02-01", None],
    "share": [0.44, 0.5],
    "flag": ["True", "False"],
    "n": [None, 3],
}


def test_codes_dates_shares_and_errors_in_xls(project):
    first = [(7, "00"), (date(2024, 2, 1), "DD/MM/YY"), (0.44, "0%"), True]
    rows = [list(KINDS), first, [12, None, (0.5, "0%"), False, 3]]
    content = xls({"S": rows}, lambda sheet: sheet.row(1).set_cell_error(4, "#DIV/0!"))
    table, values = read(project.write("d", content))
    assert values == KINDS
    assert "1 error cell" in table.notes[0]


def test_codes_dates_shares_and_errors_in_ods(project):
    def typed(kind, name, value, shown, more=""):
        return cell(f'office:value-type="{kind}" office:{name}="{value}" {more}', shown)

    comment = "<office:annotation><text:p>Check</text:p></office:annotation>"
    first = [
        typed("float", "value", 7, "07"),
        typed("date", "date-value", "2024-02-01", "01/02/24"),
        typed("percentage", "value", 0.44, "44%"),
        typed("boolean", "boolean-value", "true", "WAHR"),
        typed("float", "value", 0, "Err:502", 'table:formula="of:=SQRT(-1)"'),
    ]
    second = [12, "", 0.5, typed("boolean", "boolean-value", "false", "FALSCH")]
    second.append(typed("float", "value", 3, "3", 'table:formula="of:=1+2"'))
    header = [cell('office:value-type="string"', "zip", comment), *list(KINDS)[1:]]
    table, values = read(project.write("d", ods({"S": [header, first, second]})))
    assert values == KINDS
    assert any("1 error cell" in note for note in table.notes)


def test_repeated_cells_and_rows_of_ods_are_all_read(project):
    twice = cell('office:value-type="string" table:number-columns-repeated="2"', "a<text:s/>b")
    row = f"<table:table-row>{twice}"
    repeated = row.replace("row>", 'row table:number-rows-repeated="3">', 1)
    content = ods({"S": [["g", "h"], [twice]]}, lambda text: text.replace(row, repeated))
    assert read(project.write("d", content))[1] == {"g": ["a b"] * 3, "h": ["a b"] * 3}


def test_merged_rows_and_damage_stop_the_reading(project):
    rows, spanned = [["g", "n"], ["a", 1], ["", 2]], cell('table:number-rows-spanned="2"', "a")
    for content, says in (
        (xls({"S": rows}, lambda sheet: sheet.merge(1, 2, 0, 0)), "A2:A3 are merged"),
        (ods({"S": [rows[0], [spanned, 1], rows[2]]}), "A2:A3 are merged"),
        (ods({"S": rows}, lambda text: text[:-200]), "damaged or cut short"),
        (xls({"S": rows})[:1500], "damaged or cut short"),
    ):
        with pytest.raises(InputError, match=says):
            read(project.write("d", content))


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_formulas_that_were_never_calculated_stop_a_run_only_if_it_uses_them(project, save):
    rows = [[sex, p, f"=B{line}"] for line, (sex, p) in enumerate(DECISIONS, 2)]
    content = save({"S": [["sex", "p", "hired"], *rows]})
    project.assess(content, RATIO, **RECORDED)
    assert ratio(project) == pytest.approx(0.45)
    for use in ({"prediction": "hired"}, {"label": "hired"}, {"protected": ["hired"]}):
        result = project.assess(content, RATIO, **RECORDED | use)
        assert result.code == 2
        assert 'column "hired" is in use, but the formula in C2 has no' in result.err


def test_one_such_formula_among_values_stops_a_run_and_an_audit(project):
    rows = [["sex", "p"], *DECISIONS]
    content = xlsx({"S": rows}, lambda sheet: sheet.write_array_formula("A2:B3", "{=D2:E3}"))
    result = project.assess(content, RATIO, favorable=1)
    assert "B2 has no real result, since the workbook asks to be recalculated" in result.err
    assert (
        "B2 has no real"
        in project.run("audit", "run", "target.yaml", "--budget", 5, "--out", "a").err
    )


def test_a_total_that_is_left_out_needs_no_result(project):
    content = xlsx({"S": [["sex", "p"], *DECISIONS, ["Total", "=SUM(B2:B41)"]]})
    project.assess(content, RATIO, read={"footer_rows": 1}, **RECORDED)
    assert ratio(project) == pytest.approx(0.45)


@pytest.mark.parametrize("kept", [True, False])
def test_zeros_that_libreoffice_kept_are_no_results(project, kept):
    def formula(value):
        saved = f'office:value-type="float" office:value="{value}" table:formula="of:=C1"'
        return cell(saved, value)

    rows = [[sex, formula(0 if kept else p)] for sex, p in DECISIONS]
    result = project.assess(ods({"S": [["sex", "p"], *rows]}), RATIO, **RECORDED)
    assert ("every formula of the sheet holds 0" in result.err) == kept
    assert kept or ratio(project) == pytest.approx(0.45)
