"""Zip files, whose parts are measured before they are read."""

import zipfile
from pathlib import Path
from typing import IO, Any

from whyword.data.tables.columns import unreadable
from whyword.data.tables.expansion import ExpansionBudget

_BLOCK_BYTES = 1 << 20
_ENTITY = b"<!ENTITY"
_STARTS_OF_JSON_VALUES = (b"\n", b"\r", b",", b"[")


class Archive(zipfile.ZipFile):
    """Refuses to expand past its `ExpansionBudget`. Parts that are never opened, such as pictures, do not count."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._budget = ExpansionBudget(stored_bytes=0)
        self._measured: set[str] = set()

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        """Measure a part, and then open it."""
        self.measure(name)
        return super().open(name, *arguments, **options)

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        """A part's content, expanded no further than its stated size."""
        with self.open(name, pwd=pwd) as part:
            # Unless it is asked for that size, zipfile expands all of a part before it cuts it there.
            return part.read(self.getinfo(name).file_size)

    def measure(self, name: str) -> None:
        """Count a part's bytes and values against the budget, once. Any part but JSON Lines is taken for XML."""
        if name in self._measured:
            return
        self._measured.add(name)
        info = self.getinfo(name)
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile expands the other methods with no bound.
            raise unreadable("it is compressed with another method than deflate; save or export it again")
        self._budget.stored_bytes += info.compress_size
        self._budget.spend(size=info.file_size)
        with super().open(info) as part:
            if info.filename.endswith(".jsonl"):
                self._count_json_values(part)
            else:
                self._count_xml_tags(part)

    def _count_json_values(self, part: IO[bytes]) -> None:
        while block := part.read(_BLOCK_BYTES):
            self._budget.spend(values=sum(block.count(start) for start in _STARTS_OF_JSON_VALUES))

    def _count_xml_tags(self, part: IO[bytes]) -> None:
        end_of_last_block = b""  # A declaration may lie across two blocks.
        while block := part.read(_BLOCK_BYTES):
            self._budget.spend(values=block.count(b"<"))
            markup = end_of_last_block + block.replace(b"\0", b"")  # XML may be in UTF-16.
            if _ENTITY in markup:
                raise unreadable("it declares XML entities, which can expand without end; save it again as xlsx")
            end_of_last_block = markup[-len(_ENTITY) :]
