"""Workbooks written part by part, as no spreadsheet library would write them."""

import io
import zipfile

import openpyxl

_NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_STRINGS_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"


def raw_workbook(path, rows, strings=(), *, after_rows="", prolog="", compression=zipfile.ZIP_DEFLATED):
    """`rows` and `strings` are pieces of the XML of the sheet and of the shared strings."""
    empty = io.BytesIO()
    openpyxl.Workbook().save(empty)
    with zipfile.ZipFile(empty) as template:
        parts = {name: [template.read(name).decode()] for name in template.namelist()}
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{_STRINGS_TYPE}"/></Types>'
    parts["[Content_Types].xml"] = [parts["[Content_Types].xml"][0].replace("</Types>", listed)]
    parts["xl/sharedStrings.xml"] = [f"{prolog}<sst {_NAMESPACE}>", *strings, "</sst>"]
    sheet = [f"<worksheet {_NAMESPACE}><sheetData>", *rows, f"</sheetData>{after_rows}</worksheet>"]
    parts["xl/worksheets/sheet1.xml"] = sheet
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, pieces in parts.items():
            with archive.open(name, "w") as part:
                for piece in pieces:
                    part.write(piece.encode())
    return path


def shared(*texts):
    return [f"<si><t>{text}</t></si>" for text in texts]


def row_of(*indices):
    """A row whose cells hold those shared strings."""
    return "<row>" + "".join(f'<c t="s"><v>{index}</v></c>' for index in indices) + "</row>"
