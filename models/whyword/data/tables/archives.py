"""Zip files, whose parts are measured before they are read."""

import zipfile
from pathlib import Path
from typing import IO, Any

from whyword.data.tables.columns import unreadable
from whyword.data.tables.limits import Allowance

_BLOCK = 1 << 20
_ENTITY = b"<!ENTITY"


class Archive(zipfile.ZipFile):
    """Refuses to expand past its `Allowance`. Parts that are never opened, such as pictures, do not count."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._allowance = Allowance(stored_bytes=0)
        self._measured: set[str] = set()

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        self.measure(name)
        return super().open(name, *arguments, **options)

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        """zipfile cuts a part at its stated size. Unless it is asked for that size, it expands the rest first."""
        with self.open(name, pwd=pwd) as part:
            return part.read(self.getinfo(name).file_size)

    def measure(self, name: str) -> None:
        """Count a part once. Any but JSON Lines is taken for XML."""
        if name in self._measured:
            return
        self._measured.add(name)
        info = self.getinfo(name)
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile expands the other methods with no bound.
            raise unreadable("it is compressed with another method than deflate; save or export it again")
        self._allowance.stored_bytes += info.compress_size
        self._allowance.spend(size=info.file_size)
        last_bytes = b""
        with super().open(info) as part:
            while block := part.read(_BLOCK):
                if info.filename.endswith(".jsonl"):
                    self._allowance.spend(values=sum(map(block.count, (b"\n", b"\r", b",", b"["))))
                    continue
                self._allowance.spend(values=block.count(b"<"))
                markup = last_bytes + block.replace(b"\0", b"")  # XML may be in UTF-16.
                if _ENTITY in markup:
                    raise unreadable("it declares XML entities, which can expand without end; save it again as xlsx")
                last_bytes = markup[-len(_ENTITY) :]
