"""A table of text for the terminal, Markdown or LaTeX. Whatever a cell holds stays text."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

_LATEX = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # these two would otherwise be options of the line break before them
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "–": "--",
}
_ASCII = str.maketrans({"±": "+/-", "×": "x", "–": "-"})


class TextTable(NamedTuple):
    """A header, rows of as many cells, and a note that follows them."""

    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def show(self) -> None:
        """Print it in the terminal."""
        console = Console(markup=False, emoji=False, highlight=False)
        console.width = console.width if console.is_terminal else 200

        def escape(text: str) -> str:
            text = text.translate(_ASCII) if console.options.ascii_only else text
            return text.encode(console.encoding, "backslashreplace").decode(console.encoding)

        header, *rows = self._escaped(escape)
        table = Table(*header)
        for column in table.columns:
            column.overflow = "fold"
        for row in rows:
            table.add_row(*(cell.replace(" (", "\n(") for cell in row))
        console.print(table, *filter(None, [escape(_printable(self.note))]))

    def markdown(self) -> str:
        """As a GitHub table."""

        def escape(text: str) -> str:
            return html.escape(re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", text), quote=False)

        header, *rows = (f"| {' | '.join(row)} |" for row in self._escaped(escape))
        rule = "|---" * len(self.header) + "|"
        return "\n".join([header, rule, *rows, "", escape(_printable(self.note))]).rstrip() + "\n"

    def latex(self) -> str:
        """As a `tabular`, which needs no package."""

        def escape(text: str) -> str:
            return text.translate(str.maketrans(_LATEX))

        header, *rows = (" & ".join(row) + r" \\" for row in self._escaped(escape))
        lines = [r"\begin{tabular}{" + "l" * len(self.header) + "}", r"\hline", header, r"\hline"]
        lines += [*rows, r"\hline", r"\end{tabular}", "", escape(_printable(self.note))]
        return "\n".join(lines).rstrip() + "\n"

    def _escaped(self, escape: Callable[[str], str]) -> list[list[str]]:
        return [[escape(_printable(cell)) for cell in row] for row in (self.header, *self.rows)]


def _printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)
