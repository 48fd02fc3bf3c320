"""A step that has failed and may be tried again."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FailingStep:
    """The last step of an unfinished workflow, when nothing has succeeded since it failed."""

    name: str
    failures: int  # in a row, among the steps that were read
    since: int | None  # when the first of those ended
    error_type: str
    sleeps_until: int | None  # the end of the sleep that followed the last failure, if one did
    is_durable_retry: bool  # that sleep is the SDK's own back-off
