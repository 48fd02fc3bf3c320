"""Masks what looks like a secret in text and in JSON data.

A secret is known by the name that it is stored under, or by its form. A password in a positional argument
has neither, which is why agents and reports get only the shapes of values by default.
"""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

MASK = "<masked>"

_WORD_STARTS = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PASSWORD_NAME = r"passw(or)?d|passphrase|secret(?!ar)|\b(pwd|pass|pin|otp|cvv|cvc|ssn)( \d+)?$"
_SECRET_NAME = re.compile(
    rf"{_PASSWORD_NAME}|credential|authorization|cookie"
    r"|(api|access|private|signing|encryption|master|license|session) ?keys?\b"
    r"|(access|refresh|api|auth|id) ?tokens\b|token\b(?! (count|type|limit|usage|budget|stream)s?\b)"
    r"|\b(auth|jwt|bearer|dsn)( \d+)?$|card ?number|connection ?string|session ?id\b"
)
# Any other "… key", such as stripe_key, is taken for a secret, since vendors cannot be listed.
_KINDS_OF_PLAIN_KEY = re.compile(
    r"idempotency|dedup(e|lication)?|debounce|partition|shard(ing)?|routing|cache|lock|suspend|event|stream"
    r"|primary|foreign|unique|duplicate|sort|hash|range|row|group|lookup|object|s3|file|storage|public"
    r"|such|missing|unknown|issue|project|order|item|message|translation"
)
# A record may name its own value, as a header or an event does.
_NAME_FIELDS = ("key", "name", "field", "topic", "header", "$type")
_VALUE_FIELDS = ("value", "values", "$args")

_TOKEN_FORMS = (
    r"[sr]k[-_](?:live|test|proj|ant)[-_][\w-]{8,}|whsec_[\w+/=]{16,}",  # Stripe, Anthropic
    r"sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|gsk_\w{30,}",  # OpenAI, Hugging Face, Groq
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt|ptt)-[\w-]{16,}",  # GitHub, GitLab
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}",  # Slack
    r"A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",  # AWS, Google
    r"SG\.[\w-]{16,}\.[\w-]{16,}|shp(?:at|ca|pa|ss)_\w{20,}",  # SendGrid, Shopify
    r"npm_[A-Za-z0-9]{30,}|pypi-[\w-]{50,}|do[opr]_v1_\w{30,}|hv[sb]\.[\w-]{20,}",  # …, DigitalOcean, Vault
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # a JWT
)
_KNOWN_FORM = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
    rf"|(?<![\w-])(?:{'|'.join(_TOKEN_FORMS)})"
    r"|(?:(?<=\b[Bb]earer )|(?<=: Basic ))[\w.~+/=-]{6,}"
)
# In each of these the secret follows the first group.
_IN_URLS = (
    re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"),
    re.compile(r"""([?&](?:key|sig|[\w-]{0,20}signature)=)[^\s&"'#)]+""", re.IGNORECASE),
    re.compile(r"(hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/webhooks/)[\w/-]+"),
    re.compile(r"(api\.telegram\.org/bot)[\w:-]+"),
)

_CURL_USER = re.compile(
    r"""((?<![\w-])(?:-u|--user|--proxy-user)(?:[ =]|["'], ?)["']?[^\s:"']{0,200}:)[^\s"']+"""
)
# An XML element that holds only text, as in a SOAP fault. The second group is its name.
_ELEMENT = re.compile(
    r"(<(?:[\w-]{1,40}:)?([\w-]{3,80})(?: [^<>]{0,300})?>)(?:<!\[CDATA\[[^\]]*\]\]>|[^<]+)(?=</)"
)

# `name=`, `"name": `, `('name', ` and `--name `, each with its value after it.
_NAME = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{3,80})(?P<joint>\\?["']?(?: ?=>? ?|: ?)|["'], ?(?=b?["'])| (?!-))"""
)
_SCHEME = "(?i:Bearer|Basic|Token|Digest|Bot|Api-?Key|Key|Negotiate|OAuth|SSWS) "
_VALUE = re.compile(
    r"""\\"(?:[^\\]|\\[^"])*(?:\\")?|b?"(?:[^"\\]|\\.)*"?|b?'(?:[^'\\]|\\.)*'?"""
    rf"""|\{{[^}}]*\}}?|\[[^\]]*\]?|(?:{_SCHEME})?[^\s,;&)\]}}"']+"""
)
_NAMES_A_STEP = re.compile(r"\bat (step \d+, )?$")  # as in "failed at get_token: Timeout"
_PROSE = re.compile(rf"(?!{_SCHEME})(?:[A-Z]?[a-z]{{1,14}} [A-Za-z]|(?:expired|invalid|missing|revoked)\b)")


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = _words_of(name)
    if _SECRET_NAME.search(words):
        return True
    kind, _, last = words.rpartition(" ")
    return last == "key" and bool(kind) and not _KINDS_OF_PLAIN_KEY.fullmatch(kind.rpartition(" ")[2])


def _words_of(name: str) -> str:
    return _WORD_STARTS.sub(" ", name).lower().strip()


def is_secret_key(key: object) -> bool:
    """Return whether a key, or the name of a step, event or stream, says that its value is a secret."""
    return isinstance(key, str) and _is_secret_name(key[-200:])


def masked_text(text: str) -> str:
    """Return the text with tokens, the secrets in URLs, and values such as `password=…` masked."""
    text = _KNOWN_FORM.sub(MASK, text)
    for pattern in _IN_URLS if "/" in text or "?" in text else ():
        text = pattern.sub(rf"\1{MASK}", text)
    text = _CURL_USER.sub(rf"\1{MASK}", text)
    text = _ELEMENT.sub(lambda found: found[1] + MASK if is_secret_key(found[2]) else found[0], text)
    pieces, done = [], 0
    for name in _NAME.finditer(text):
        if name.start() >= done and _introduces_secret(name) and (value := _VALUE.match(text, name.end())):
            pieces += [text[done : name.end()], MASK]
            done = value.end()
    return "".join([*pieces, text[done:]])


def _introduces_secret(found: re.Match[str]) -> bool:
    """Return whether a secret follows this name, as opposed to the rest of an ordinary sentence."""
    name, joint, text, start = found["name"], found["joint"], found.string, found.start()
    if (joint == " " and not name.startswith("--")) or not is_secret_key(name):
        return False
    if "," in joint:  # after a flag or in a pair, and not in a longer list of names
        return name.startswith("--") or bool(re.search(r"""[(\[]b?["']$""", text[max(start - 3, 0) : start]))
    if joint != ": ":
        return True
    if name.endswith(("Error", "Exception")) or _NAMES_A_STEP.search(text[max(start - 24, 0) : start]):
        return False
    # "invalid token: signature has expired" must stay readable, but a password can be any word.
    return bool(re.search(_PASSWORD_NAME, _words_of(name))) or not _PROSE.match(text, found.end())


def masked_data(data: Any, names: Sequence[object] = ()) -> Any:
    """Return JSON data with its secrets masked.

    `names` are its key, or the name of its step or event: if one suggests a secret, such as `password`,
    the whole value is masked. Null and booleans are never masked.
    """
    if any(is_secret_key(_as_text(name)) for name in names):
        return data if data is None or isinstance(data, bool) else MASK
    match data:
        case str():
            return _masked_string(data)
        case {"$type": "bytes", "$base64": str()}:
            text = _as_text(data)
            return data if _masked_string(text) == text else MASK
        case dict():
            own_names = [item for key, item in data.items() if key.lower() in _NAME_FIELDS]
            return {
                masked_text(key): masked_data(item, [key, *own_names * (key.lower() in _VALUE_FIELDS)])
                for key, item in data.items()
            }
        case list() | tuple():
            return list(_masked_items(data))
    return data


def _masked_items(items: Sequence[Any]) -> Iterator[Any]:
    """Yield a list's items with secrets masked, as in `["password", "x"]` or `["run", "--token", "x"]`."""
    previous = None
    for item in items:
        is_named = len(items) == 2 or (isinstance(previous, str) and re.fullmatch(r"--?[\w-]+", previous))
        yield masked_data(item, [previous] if is_named else [])
        previous = item


def _masked_string(text: str) -> str:
    """Mask text. JSON within it is masked as data too, since a record can name its value in another field."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            data = json.loads(text, parse_constant=str)
            if (masked := masked_data(data)) != data:
                return json.dumps(masked, ensure_ascii=False)
    return masked_text(text)


def _as_text(data: Any) -> str:
    """Return the text of a string or of bytes in their JSON form, and "" for anything else."""
    match data:
        case str():
            return data
        case {"$type": "bytes", "$base64": str(encoded)}:
            with suppress(ValueError):
                return base64.b64decode(encoded).decode("latin-1")
    return ""
