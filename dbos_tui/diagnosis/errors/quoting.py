"""An error as summaries quote it. Summaries get pasted into chat, so its secrets are masked."""

from dbos_tui import payloads
from dbos_tui.model.values import ErrorSummary, Payload
from dbos_tui.payloads.secrets import masked_text

MESSAGE_CHARS = 20_000


def quoted_error(payload: Payload) -> ErrorSummary:
    """Return the root error's type, and its message with secrets masked.

    Shorten the message only afterwards: a secret that is cut in two may not be recognised.
    """
    root = payloads.root_error(payload)
    # Undecoded text without words is an encoding, which can hold secrets and tells a reader nothing.
    is_encoded = not payload.readable and " " not in root.message
    return ErrorSummary(root.type, "" if is_encoded else masked_text(root.message[:MESSAGE_CHARS]))
