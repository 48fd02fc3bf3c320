"""Keeping large blocks of memory out of the C library's heap."""

from contextlib import suppress

_M_MMAP_THRESHOLD, _GLIBC_DEFAULT = -3, 128 * 1024


def give_large_blocks_back() -> None:
    """Unless this is set, glibc raises it by itself, and then holds on to freed blocks of up to 32 MB."""
    with suppress(ImportError, OSError, TypeError, AttributeError):  # any other system
        import ctypes

        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _GLIBC_DEFAULT)
