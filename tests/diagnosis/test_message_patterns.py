"""Messages that differ only in IDs, numbers and times have one wording."""

import random
import string
import uuid

import pytest

from dbos_tui.diagnosis.errors.message_patterns import common_message, message_pattern

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("one", "other", "common"),
    [
        ("503 for order-9", "503 for order-1042", "503 for <id>"),
        ("took 1,204ms", "took 3.5s", "took <n>"),
        ("balance -4.20", "balance 17", "balance <n>"),
        ("expired 2026-01-31T10:00:00Z", "expired 2026-02-01 09:59:07.123+01:00", "expired <time>"),
        ("retry at Mon, 02 Feb 2026 10:00:00", "retry at Sat, 31 Jan 2026 23:10:00", "retry at <time>"),
        ("no user ann@example.com", "no user bo.li@example.org", "no user <id>"),
        ("commit deadbeef", "commit 0a1b2c3d", "commit <id>"),
        ("no cus_NffrFeUfNVzHib", "no cus_9s6XKzkNRiz8i3", "no <id>"),
        ("connect 10.0.0.7:5432", "connect 10.0.12.200:5432", "connect <id>:5432"),
        ("GET /orders/17/items", "GET /orders/9000/items", "GET /orders/<n>/items"),
        ("missing [1, 2, 3]", "missing [17]", "missing [<n>]"),
        ("skus A-1,A-22 sold out", "skus A-7 sold out", "skus <id> sold out"),
        ("503, order-1", "503, order-2", "503, <id>"),
        ("line one\n  line 2", "line one line 3", "line one line <n>"),
    ],
)
def test_messages_that_differ_only_in_values_share_a_wording(one, other, common):
    assert message_pattern(one).wording == message_pattern(other).wording
    assert common_message([message_pattern(one), message_pattern(other)]) == common


@pytest.mark.parametrize(
    ("one", "other"),
    [("card declined", "card expired"), ("no key 'price'", "no key 'amount'"), ("5 failed", "5 timed out")],
)
def test_different_words_stay_apart(one, other):
    assert message_pattern(one).wording != message_pattern(other).wording


@pytest.mark.parametrize("ids", [("alice", "bob"), ("order:alice", "order/bob smith"), ("a", "order-1")])
def test_the_workflows_own_id_is_masked_whatever_it_looks_like(ids):
    assert (
        common_message([message_pattern(f"cannot charge '{each}' again", each) for each in ids])
        == "cannot charge '<id>' again"
    )


def test_random_ids_never_split_a_group():
    chance = random.Random(4)

    def message():
        token = "".join(chance.choices(string.ascii_letters + string.digits, k=20))
        request = uuid.UUID(int=chance.getrandbits(128))
        address, commit = chance.getrandbits(40), chance.getrandbits(32)
        return f"{request} at 0x{address:x}: ch_{token} {commit:08x} {chance.random()}"

    assert len({message_pattern(message()).wording for _ in range(3000)}) == 1


def test_a_group_of_one_message_keeps_its_values():
    chance = random.Random(5)
    for _ in range(3000):
        text = "".join(chance.choices("ab1 2-:.,@_/T\n(é", k=chance.randrange(40)))
        assert common_message([message_pattern(text, "ab")]) == " ".join(text.split())


def test_long_messages_that_differ_only_at_their_ends_stay_apart():
    one, other = (
        message_pattern("wrapped " * 200 + cause) for cause in ("connection refused", "bad certificate")
    )
    assert one.wording != other.wording
    assert common_message([one]).endswith("wrapped connection refused")


def test_a_masked_secret_does_not_split_a_group():
    assert (
        message_pattern("refused for <masked> today").wording
        == message_pattern("refused for k-17 today").wording
    )


def test_a_very_long_message_is_cut_at_the_same_word():
    one, other = (message_pattern(f"order-{n} " + "word " * 100_000) for n in (1, 100_000))
    assert one.wording == other.wording
    assert len(common_message([one, other])) < 400
