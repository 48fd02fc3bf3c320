"""Unpacks base64 zlib or gzip, which custom serializers often put around a known format."""

import base64
import zlib

from dbos_tui.payloads.limits import MAX_BYTES, PastLimit

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


def decompressed(text: str) -> str | None:
    """Return the decompressed text (base64 if it is binary), or None if the text is not compressed."""
    inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
    try:
        data = inflater.decompress(base64.b64decode(text.replace("-", "+").replace("_", "/")), MAX_BYTES + 1)
    except (ValueError, zlib.error):
        return None
    if len(data) > MAX_BYTES:
        raise PastLimit(f"it is larger than {MAX_BYTES // 10**6} MB once decompressed")
    if not inflater.eof or inflater.unused_data:
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:  # a pickle or gob, which the SDKs store in base64
        return base64.b64encode(data).decode()
