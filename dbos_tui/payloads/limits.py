"""The size limits of decoding, and the errors for text that cannot be decoded."""

MAX_BYTES = 32_000_000
MAX_VALUES = 5_000_000
MAX_DEPTH = 150
MAX_NAME = 200  # of a class or field: formats store a name once and use it many times


class Unreadable(Exception):
    """The text is not what its format demands. The message is a reason for people."""


class PastLimit(Unreadable):
    """The payload exceeds a size or depth limit, so trying another format is pointless."""


def too_deep() -> PastLimit:
    return PastLimit(f"it is nested more than {MAX_DEPTH} levels deep")


class ValueBudget:
    """A counter of decoded values that raises PastLimit when there are too many."""

    def __init__(self, values: int = MAX_VALUES) -> None:
        self._allowed = self._left = min(values, MAX_VALUES)

    def spend(self, values: int) -> None:
        self._left -= values
        if self._left < 0:
            raise PastLimit(f"it holds more than {self._allowed:,} values")
