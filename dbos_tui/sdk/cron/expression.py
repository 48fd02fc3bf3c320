"""When a schedule fires, in the dialect of the SDK that runs it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, tzinfo

from dbos_tui.model.errors import UsageError
from dbos_tui.sdk.cron.english import fields_in_words, interval_in_words
from dbos_tui.sdk.cron.fields import as_older_python, every_ms, split_zone
from dbos_tui.sdk.cron.matching import CronReading, FieldReading, PythonReading
from dbos_tui.sdk.cron.zones import distinct_zones, load_zone, local_time
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import SDKS, sdk_named

MAX_EXPRESSION_LENGTH = 1000


class Cron:
    """A parsed cron expression that gives a schedule's ticks as its SDK would fire them.

    With no language, ticks follow the first SDK that accepts the expression, starting with Python.
    """

    def __init__(self, expression: str, language: str | None, zone: str | None) -> None:
        if len(expression) > MAX_EXPRESSION_LENGTH:
            raise UsageError(f"The cron expression is longer than {MAX_EXPRESSION_LENGTH:,} characters.")
        sdks = (sdk,) if (sdk := sdk_named(language)) else SDKS
        self._expression = " ".join(expression.split())
        self.interval_ms: int | None = None  # Go's @every, which counts from the start of the process
        try:
            if any(each.cron.has_intervals for each in sdks):
                self._expression, named_zone = split_zone(self._expression)
                zone = zone or named_zone
                self.interval_ms = every_ms(self._expression)
            self._readings = [] if self.interval_ms else _readings(self._expression, sdks)
        except UsageError as error:
            dialect = f" for {language}" if language else ""
            raise UsageError(f"{expression!r} is not a usable cron expression{dialect}: {error}.") from None
        self._zone = load_zone(zone)
        self._zone_is_stored = bool(zone)
        self.zone_is_assumed = any(self._zone_is_unknown(*reading) for reading in self._readings)

    def next_after(self, ms: int) -> int | None:
        """Return the first tick after this time, or None if it never fires again."""
        if self.interval_ms:
            return ms - ms % 1000 + self.interval_ms
        with suppress(OverflowError):  # beyond the calendar
            return self._readings[0][1].next_tick(ms, self._zone)
        return None

    def ticks(self, start_ms: int, end_ms: int) -> Iterator[int]:
        """Yield the ticks between two times. Both ends are excluded."""
        tick = self.next_after(start_ms)
        while tick is not None and tick < end_ms:
            yield tick
            tick = self.next_after(tick)

    def surely_due_by(self, after_ms: int) -> int | None:
        """Return the time by which a tick after `after_ms` has fired in every possible SDK, release and
        zone.

        It is None if the schedule might never fire.
        """
        if self.interval_ms:
            return after_ms + self.interval_ms
        latest = after_ms
        with suppress(OverflowError):
            for sdk, reading in self._readings:
                for zone in self._possible_zones(sdk, reading, after_ms):
                    tick = reading.latest_tick(after_ms, zone)
                    if tick is None:
                        return None
                    latest = max(latest, tick)
            return latest
        return None

    def _zone_is_unknown(self, sdk: Sdk, reading: CronReading) -> bool:
        return sdk.cron.uses_process_zone and not (self._zone_is_stored or reading.same_in_every_zone)

    def _possible_zones(self, sdk: Sdk, reading: CronReading, ms: int) -> tuple[tzinfo, ...]:
        if self._zone_is_unknown(sdk, reading):
            return distinct_zones(local_time(ms, UTC).year)
        return (self._zone,)

    def in_words(self) -> str | None:
        if self.interval_ms:
            return interval_in_words(self.interval_ms)
        return fields_in_words(self._expression, either_day=self._readings[0][1].either_day)


def _readings(expression: str, sdks: tuple[Sdk, ...]) -> list[tuple[Sdk, CronReading]]:
    """Return the expression as parsed by each SDK dialect that accepts it, newest releases first.

    An SDK that refuses the expression cannot have stored it.
    """
    newest = [(sdk, sdk.cron.dialects[0]) for sdk in sdks]
    older = [(sdk, dialect) for sdk in sdks for dialect in sdk.cron.dialects[1:]]
    readings: list[tuple[Sdk, CronReading]] = []
    refusals = []
    for sdk, dialect in newest + older:
        try:
            reading = PythonReading(expression) if dialect.croniter else FieldReading(expression, dialect)
        except UsageError as refusal:
            refusals.append(refusal)
        else:
            readings.append((sdk, reading))
    if not readings:
        raise refusals[0]
    sdk, first = readings[0]
    if isinstance(first, PythonReading) and "-" in expression:
        with suppress(UsageError):
            readings.append((sdk, PythonReading(as_older_python(expression))))
    return readings
