"""What a command answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]


class CollsimWarning(UserWarning):
    """Something that a command assumed or doubts."""


@dataclass(frozen=True, repr=False)
class Result:
    """A command's answer. `result[key]` gives any key of its JSON."""

    data: dict[str, Any]
    text: str
    """As the terminal shows it."""
    warnings: list[str]
    holds: bool
    """False where the command would exit with 1: a fault, a failed run or a regression."""

    @property
    def rows(self) -> list[Row]:
        """The main table, which is the one that `--csv` prints."""
        return next(value for value in self.data.values() if isinstance(value, list))

    def to_pandas(self, table: str | None = None) -> pandas.DataFrame:
        """The main table, or the one with this key."""
        import pandas

        return pandas.DataFrame(self.rows if table is None else self.data[table])

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __repr__(self) -> str:
        return self.text
