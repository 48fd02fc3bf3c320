"""Translates the parameters of a JDBC URL into libpq's, where pgJDBC means something else by them."""

from dbos_tui.model.errors import UsageError

_SESSION_ATTRS = {
    "any": "any",
    "primary": "primary",
    "master": "primary",
    "preferprimary": "primary",  # libpq cannot prefer it, and a standby may lag behind
    "secondary": "standby",
    "slave": "standby",
    "prefersecondary": "prefer-standby",
    "preferslave": "prefer-standby",
}


def as_libpq_pairs(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the parameters with pgJDBC's own replaced by the libpq ones that do the same."""
    trusts_any = any(key.lower() == "sslfactory" and "NonValidating" in value for key, value in pairs)
    return [_translated(key, value, trusts_any_certificate=trusts_any) for key, value in pairs]


def _translated(key: str, value: str, *, trusts_any_certificate: bool) -> tuple[str, str]:
    match key.lower(), value.lower():
        case "ssl", "" | "true" | "1":
            return "ssl", "require" if trusts_any_certificate else "verify-full"
        case "ssl", "false":
            return "ssl", "prefer"
        case "loadbalancehosts", setting:
            return "load_balance_hosts", "random" if setting == "true" else "disable"
        case "targetservertype", kind if kind in _SESSION_ATTRS:
            return "target_session_attrs", _SESSION_ATTRS[kind]
        case "targetservertype", _:
            raise UsageError(
                "The database URL's targetServerType is not one of"
                " any, primary, secondary, preferPrimary, preferSecondary."
            )
    return key, value
