"""The SDKs, and which of them wrote a row. A new SDK is a file here, named in `SDKS`."""

from dbos_tui.payloads.formats import language_of
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages.go import GO
from dbos_tui.sdk.languages.java import JAVA
from dbos_tui.sdk.languages.python import PYTHON
from dbos_tui.sdk.languages.rust import RUST
from dbos_tui.sdk.languages.typescript import TYPESCRIPT

# Where nothing tells the language, the first that fits is assumed.
SDKS = (PYTHON, TYPESCRIPT, GO, JAVA, RUST)

_BY_NAME = {sdk.name: sdk for sdk in SDKS}


def sdk_named(language: str | None) -> Sdk | None:
    return _BY_NAME.get(language or "")


def sdk_that_wrote(tag: str | None, beginning: str = "") -> Sdk | None:
    """Return the SDK that a payload's tag or untagged text shows. None for a portable or custom format."""
    return sdk_named(language_of(tag, beginning))
