"""Wherever an error's message is cut, masking it afterwards leaves no part of a secret."""

import pytest

from dbos_tui import payloads
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads.errors import as_error
from dbos_tui.payloads.secrets import masked_text

pytestmark = pytest.mark.quick

SECRETS = [
    "postgresql://shop:QZQZQZQZQZQZ@db.internal/shop",
    "ghp_" + "QZ" * 18,
    "AKIA" + "QZ" * 8,
    "Bearer " + "QZ" * 10,
    "eyJ" + "QZ" * 10 + "." + "QZ" * 600 + ".QZQZ",
    "password=QZQZQZQZ",
]
MESSAGES = {
    "a thrown list": lambda text: as_error([text]).message,
    "a field of an error without a message": lambda text: as_error({"request": {"url": text}}).message,
    "an unreadable error": lambda text: (
        payloads.root_error(payloads.decode(Stored(text, "ours", Slot.ERROR, len(text)))).message
    ),
}


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:6])
@pytest.mark.parametrize("message_of", MESSAGES.values(), ids=MESSAGES)
def test_no_cut_leaves_part_of_a_secret(message_of, secret):
    for padding in range(305):
        assert "Q" not in masked_text(message_of(f"{'.' * padding} {secret} and more")), padding


def test_a_long_word_that_is_no_secret_is_cut_where_the_limit_falls():
    assert as_error(["x" * 1000]).message == '["' + "x" * 298 + "…"
