"""Splits one row of a displayed payload into tokens, for highlighting."""

from collections.abc import Callable

from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Keyword, Name, Number, Punctuation, String, Text

_by_groups: Callable[..., object] = bygroups  # Pygments leaves it untyped
_QUOTED = r'"(?:[^"\\]|\\.)*+'


class _NotationLexer(RegexLexer):
    """A lexer for one row of JSON, extended with type names, bare field names and unterminated strings."""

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


def token_spans(text: str) -> tuple[tuple[int, int, str], ...]:
    """Return the start, end and style name of each token to highlight in a row."""
    return tuple(
        (start, start + len(piece), _TOKEN_STYLES[token])
        for start, token, piece in _LEXER.get_tokens_unprocessed(text)
        if token in _TOKEN_STYLES
    )
