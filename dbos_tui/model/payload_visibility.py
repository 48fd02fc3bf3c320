"""How much of what applications stored an answer may show."""

from enum import IntEnum

from dbos_tui.model.errors import UsageError


class Disclosure(IntEnum):
    """How much stored data an answer shows, from least to most. IDs, names and error types always show."""

    NOTHING = 0  # --no-payloads
    SHAPES = 1  # the shapes of values, and masked error messages: the default for MCP and reports
    MASKED = 2  # --payloads: the values too, with secrets masked
    AS_STORED = 3  # a person at a terminal

    @property
    def hides_values(self) -> bool:
        return self < Disclosure.MASKED


def disclosure_for(*, payloads: bool, no_payloads: bool) -> Disclosure:
    """Return the level that the flags of `mcp` or `workflow report` choose."""
    if payloads and no_payloads:
        raise UsageError("give either --payloads or --no-payloads")
    if no_payloads:
        return Disclosure.NOTHING
    return Disclosure.MASKED if payloads else Disclosure.SHAPES


class QuotingText(str):
    """A sentence that quotes stored values. `without_values` replaces it where those are hidden."""

    without_values: str

    def __new__(cls, text: str, without_values: str = "") -> "QuotingText":
        sentence = super().__new__(cls, text)
        sentence.without_values = without_values
        return sentence
