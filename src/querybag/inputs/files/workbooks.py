"""Excel and OpenDocument workbooks. `book.xlsx#NAME` names a sheet."""

from collections.abc import Iterator
from contextlib import contextmanager

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from querybag.inputs.files.frames import cell_text
from querybag.inputs.files.rows import TOP_ROWS, best_header, tabulate
from querybag.inputs.layout import Layout
from querybag.inputs.table import Table
from querybag.schema.errors import InputError


def read_workbook(file: str, sheet: str | None, source: str, layout: Layout) -> Table:
    """With no `sheet`, the one that has the needed columns; of several, the one that is named as the input is."""
    with _opened(file) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{file}: no sheet {sheet!r}. It has: {', '.join(book.sheet_names)}.")
        names = _visible(book) if sheet is None else [sheet]
        sheets = {name: _sheet(book, name).to_python(skip_empty_area=False) for name in names}
    tops = {name: [list(map(cell_text, row)) for row in rows[:TOP_ROWS]] for name, rows in sheets.items() if rows}
    if not (headers := {name: best_header(top, layout) for name, top in tops.items()}):
        raise InputError(f"{source}: it is empty. It needs a header with {' and '.join(layout.required)}.")
    fitting = [name for name, ((fits, *_), _) in headers.items() if fits]
    fitting = [name for name in fitting if name.lower() == layout.kind] or fitting
    if len(fitting) > 1:
        raise InputError(
            f"{file}: the sheets {fitting[0]!r} and {fitting[1]!r} could both be the {layout.kind}. "
            f"Name each that is meant, as in '{file}#{fitting[0]}'."
        )
    name = fitting[0] if fitting else max(headers, key=lambda own: headers[own][0])
    above = headers[name][1]
    rows = enumerate((list(map(cell_text, row)) for row in sheets[name][above + 1 :]), above + 2)
    return tabulate(rows, layout.match(tops[name][above], source), source, layout.kind, "row")


def filled_sheets(file: str) -> list[str]:
    with _opened(file) as book:
        return [name for name in _visible(book) if _sheet(book, name).height > 1]


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _visible(book: CalamineWorkbook) -> list[str]:
    wanted = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    return [own.name for own in book.sheets_metadata if (own.typ, own.visible) == wanted]


@contextmanager
def _opened(file: str) -> Iterator[CalamineWorkbook]:
    try:
        with CalamineWorkbook.from_path(file) as book:
            yield book
    except (CalamineError, OSError) as error:
        raise InputError(f"{file}: cannot read it ({error}). Check the path, and that it has no password.") from error
