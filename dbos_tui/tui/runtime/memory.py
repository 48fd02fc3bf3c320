"""Tunes the C allocator so that large freed blocks go back to the system."""

from contextlib import suppress

_M_MMAP_THRESHOLD, _GLIBC_DEFAULT = -3, 128 * 1024


def fix_mmap_threshold() -> None:
    """Fix glibc's mmap threshold at its default, so that large freed blocks go back to the system.

    Otherwise glibc raises the threshold by itself, and keeps freed blocks of up to 32 MB. Does nothing on
    other systems.
    """
    with suppress(ImportError, OSError, TypeError, AttributeError):  # any other system
        import ctypes

        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _GLIBC_DEFAULT)
