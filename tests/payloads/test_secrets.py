"""What counts as a secret, and that masking leaves the rest alone."""

import json
import random

import pytest

from dbos_tui.payloads.secrets import MASK, is_secret_key, masked_data, masked_text
from dbos_tui.present.payloads.shapes import placeholder_in, shape_of

pytestmark = pytest.mark.quick

SECRET_KEYS = """password user_passwd DB_PWD apiKey X-Api-Key APIKey client_secret accessToken token
refresh_tokens Authorization Set-Cookie credentials privateKey cvv card_number input.auth
sessionId openai_key STRIPE_KEY AccountKey""".split()  # noqa: SIM905
PLAIN_KEYS = """key author input_tokens maxTokens token_count tokenizer idempotency_key partition_key
passenger shipping secretary pinned auth_method currency primary_key NoSuchKey token_stream""".split()  # noqa: SIM905


def test_secret_key_names_are_recognized():
    assert [key for key in SECRET_KEYS if not is_secret_key(key)] == []
    assert [key for key in PLAIN_KEYS if is_secret_key(key)] == []


@pytest.mark.parametrize(
    "text",
    [
        "GET /v1?api_key=hunter2&page=2",
        "cannot reach postgresql://shop:hunter2@db/shop",
        "rejected {'password': 'two words hunter2', 'n': 1}",
        json.dumps(json.dumps({"token": "a hunter2"})),
        '{"credentials": {"user": "a", "word": "hunter2"}}',
        "Authorization: Bearer hunter2",
        "error: password: hunter2",
        "bad key sk-proj-hunter2hunter2",
        "Authorization: Token hunter2 was refused",
        "headers=[(b'x-api-key', b'hunter2')]",
        "Command '['mysql', '--password', 'hunter2']' returned non-zero exit status 1",
        "mysql --password hunter2 failed",
        "curl -u admin:hunter2 https://files.example",
        "Command '['curl', '--user', 'admin:hunter2']' returned non-zero exit status 7",
        "<login><password>hunter2</password></login>",
        '<wsse:Password Type="text"><![CDATA[hunter2]]></wsse:Password>',
        "GET https://maps.example/api?key=hunter2",
        "https://files.example/f?sv=2024&X-Amz-Signature=hunter2",
        "POST https://hooks.slack.com/services/T0/B0/hunter2",
        "AccountName=a;AccountKey=hunter2",
        "bad token: hunter2 is unknown",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_in_text_is_masked(text):
    assert "hunter2" not in masked_text(text)
    assert MASK in masked_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "login failed at get_token: Timeout: 503",
        "at step 2, get_token: its output differs",
        "https://a.b:80/c@d",
        "invalid token: signature has expired",
        "auth: expired",
        "InvalidTokenError: 401",
        "NoSuchKey: The specified key does not exist",
        "missing fields ['name', 'password', 'email']",
        "the password was wrong",
        "<Code>NoSuchKey</Code><Key>a.txt</Key>",
        "sort -u names.txt",
    ],
)
def test_other_text_is_unchanged(text):
    assert masked_text(text) == text


def test_masking_twice_changes_nothing_more():
    chance = random.Random(3)
    pieces = [
        "password",
        "--token",
        "=",
        ": ",
        " ",
        "'",
        '"',
        "x1",
        "Bearer ",
        "://a:",
        "@",
        "?key=",
        ",",
        "(",
    ]
    for _ in range(3000):
        once = masked_text("".join(chance.choices(pieces, k=chance.randrange(8))))
        assert masked_text(once).count("x1") == once.count("x1")


def test_a_shape_has_keys_types_nulls_and_lengths_and_no_value():
    data = {
        "$type": "shop.Order",
        "lines": [7] * 12,
        "note": None,
        "gift": True,
        "mixed": {"$type": "map", "$pairs": [["size", 1], [4711, None]]},
        "photo": {"$type": "bytes", "$base64": "aGVsbG8="},
        "sessions": {"ann@example.com": "abc", "k9Xw2mQ7p": 1.5, "line2": []},
    }
    assert shape_of(data) == {
        "$type": "shop.Order",
        "lines": [*["<number>"] * 10, "<2 more items>"],
        "note": None,
        "gift": "<boolean>",
        "mixed": {"$type": "map", "$pairs": [["size", "<number>"], ["<number>", None]]},
        "photo": "<5 bytes>",
        "sessions": {"<key 1>": "<string, 3 characters>", "<key 2>": "<number>", "line2": []},
    }


@pytest.mark.parametrize(
    "data", [True, 7, "a", "a" * 2000, {"$type": "bytes", "$base64": "YQ=="}, [None] * 11]
)
def test_every_shape_is_recognized_when_typed_as_a_value(data):
    assert placeholder_in(json.dumps(shape_of(data))) and not placeholder_in(json.dumps(data))


def test_a_secret_at_any_depth_is_masked_and_nothing_else_is():
    chance = random.Random(11)
    for _ in range(300):
        name = chance.choice(SECRET_KEYS)
        form = chance.choice([lambda k, v: {k: v}, lambda k, v: [k, v], lambda k, v: {"name": k, "value": v}])
        given, expected = form(name, chance.choice(["hunter2", 1234, ["hunter2"]])), form(name, MASK)
        for _ in range(chance.randrange(5)):
            key, in_list = chance.choice(PLAIN_KEYS[1:]), chance.random() < 0.5
            given, expected = ([7, each] if in_list else {key: each, "n": 7} for each in (given, expected))
        assert masked_data(given) == expected
