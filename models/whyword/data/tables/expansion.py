"""How far a compressed file may expand. docs/batch.md states these limits."""

from whyword.errors import TooLarge

# A small file may repeat itself at will.
_BYTES_OF_ANY_FILE = 64_000_000
_VALUES_OF_ANY_FILE = 1_000_000
# Prose expands about 4 times, and more where annotators share texts.
_BYTES_PER_STORED_BYTE = 100
_VALUES_PER_STORED_BYTE = 10


class ExpansionBudget:
    """Counts what the `stored_bytes` of a compressed file expand to.

    Values are counted beside bytes, because each costs time and memory however short it is.
    """

    def __init__(self, stored_bytes: int) -> None:
        self.stored_bytes = stored_bytes
        self._bytes_spent = 0
        self._values_spent = 0

    def spend(self, *, size: int = 0, values: int = 0) -> None:
        """Count `size` more bytes and more `values`, and raise `TooLarge` once either is over its limit."""
        self._bytes_spent += size
        self._values_spent += values
        most_bytes = _BYTES_OF_ANY_FILE + _BYTES_PER_STORED_BYTE * self.stored_bytes
        most_values = _VALUES_OF_ANY_FILE + _VALUES_PER_STORED_BYTE * self.stored_bytes
        if self._bytes_spent > most_bytes:
            raise self._refusal(f"{most_bytes:,} bytes")
        if self._values_spent > most_values:
            raise self._refusal(f"{most_values:,} values")

    def _refusal(self, limit: str) -> TooLarge:
        return TooLarge(
            f"it expands to more than {limit}, the limit for {self.stored_bytes:,} compressed bytes; "
            "save its rows as CSV or JSON Lines, uncompressed"
        )
