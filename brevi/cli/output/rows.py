"""Labelled rows, in which a run's outcome and a check's report are laid out."""

from collections.abc import Iterable, Iterator, Sequence

from brevi.cli.output.screen import Screen, Style, one_line

MAX_LISTED = 8


LabelledRow = tuple[str, str, Style]  # a label, and its text


def listed(names: list[str], total: int = 0) -> str:
    """The first few names, and how many more there are. `total` is for names that are themselves only the first."""
    shown = names[:MAX_LISTED]
    rest = max(total, len(names)) - len(shown)
    return ", ".join(map(one_line, shown)) + (f" and {rest:,} more" if rest else "")


def group_rows(label: str, title: str, style: Style, names: Sequence[str], total: int = 0) -> Iterator[LabelledRow]:
    """A title, and the first names indented under it. `total` is for names that are only the first of more."""
    yield label, one_line(title), style
    shown = names[:MAX_LISTED]
    for name in shown:
        yield label, f"    {one_line(name)}", ""
    more = max(total, len(names)) - len(shown)
    if shown and more:
        yield label, f"    and {more:,} more", "dim"


def show_rows(screen: Screen, rows: Iterable[LabelledRow]) -> None:
    """Print rows in two columns. A label is shown only on the first of its rows."""
    last_label = None
    for label, text, style in rows:
        words = text.lstrip(" ")
        indent = " " * (len(text) - len(words))  # as part of the lead, so that wrapped lines keep it
        screen.paragraph((f"  {'' if label == last_label else label:<9}{indent}", "dim"), words, style)
        last_label = label
