"""Which part of a payload's row gets which style."""

from collections.abc import Callable
from functools import lru_cache

from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Keyword, Name, Number, Punctuation, String, Text

from dbos_tui.present.payload_lines import Kind

_by_groups: Callable[..., object] = bygroups  # Pygments leaves it untyped
_QUOTED = r'"(?:[^"\\]|\\.)*+'


class _NotationLexer(RegexLexer):
    """A row at a time: JSON, with type names, bare field names and strings that run past the row."""

    tokens = {
        "root": [
            (rf'^({_QUOTED}"|arg \d+|[\w$]+)(: )', _by_groups(Name.Tag, Punctuation)),
            (rf'b?{_QUOTED}"?', String),
            (r"b'(?:[^'\\]|\\.)*+'?", String),
            (r"(?:true|false|null|undefined|NaN|-?Infinity)\b", Keyword.Constant),
            (r"-?\d[\d.e+-]*", Number),
            (r"<[a-z ]+>", Comment),
            (r"""(\w++)(\()([^"'()]*+)(\))""", _by_groups(Name.Class, Punctuation, Number, Punctuation)),
            (r"\w+", Name.Class),
            (r".", Text),
        ]
    }


_LEXER = _NotationLexer()
_TOKEN_STYLES = {
    Name.Tag: "key",
    String: "string",
    Keyword.Constant: "number",
    Number: "number",
    Name.Class: "type",
    Comment: "note",
}
_ROW_STYLES = {
    Kind.STRING: "string",
    Kind.HEADLINE: "headline",
    Kind.HEADING: "heading",
    Kind.FRAME: "frame",
    Kind.NOTE: "note",
}
STYLES = frozenset({*_TOKEN_STYLES.values(), *_ROW_STYLES.values()})


@lru_cache(maxsize=1024)
def spans(kind: Kind, text: str) -> tuple[tuple[int, int, str], ...]:
    """Start, end and style name."""
    if kind is not Kind.CODE:
        return ((0, len(text), _ROW_STYLES[kind]),) if kind in _ROW_STYLES else ()
    return tuple(
        (start, start + len(piece), _TOKEN_STYLES[token])
        for start, token, piece in _LEXER.get_tokens_unprocessed(text)
        if token in _TOKEN_STYLES
    )
