"""Files that a person asks us to save. They can hold payloads, so only their owner may read them."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from dbos_tui.model.errors import Refused

LONGEST_STEM = 100


def write_atomically(path: Path, chunks: Iterable[bytes], *, overwrite: bool) -> None:
    """Write a private file completely or not at all, even if `chunks` raises."""
    try:
        _check_replaceable(path, overwrite)
        target = Path(os.path.realpath(path))  # a link stays a link
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".dbos-tui-")
        try:
            with open(descriptor, "wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(descriptor)
            _check_replaceable(path, overwrite)  # writing can take minutes
            os.replace(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except FileNotFoundError:
        raise Refused(f"cannot write {path}: its folder does not exist") from None
    except OSError as error:
        raise Refused(f"cannot write {path}: {error.strerror or error}") from None


def _check_replaceable(path: Path, overwrite: bool) -> None:
    if "\0" in str(path):
        raise Refused("a file name cannot have a NUL in it")
    if path.is_dir():
        raise Refused(f"{path} is a folder; name a file in it")
    if path.exists() and not path.is_file():
        raise Refused(f"{path} is not an ordinary file")
    if os.path.lexists(path) and not overwrite:
        raise Refused(f"{path} already exists")


def file_name_for(stored_text: str, suffix: str) -> str:
    """Return a safe file name for stored text. If the text had to change, a hash keeps the name distinct."""
    stem = re.sub(r"[^A-Za-z0-9._-]+", "_", stored_text[:LONGEST_STEM]).strip("._-")
    if stem != stored_text or not stem:
        digest = hashlib.sha256(stored_text.encode(errors="surrogatepass")).hexdigest()[:8]
        stem = f"{stem}-{digest}".lstrip("-")
    return stem + suffix
