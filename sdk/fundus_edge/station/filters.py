"""Which exams a list, a count or an export holds."""

from collections.abc import Mapping
from datetime import date, datetime, time, timezone
from typing import Any

from fundus_edge.station.database import timestamp
from fundus_edge.station.errors import StationError
from fundus_edge.station.fields import as_choice, as_flag, refuse_unknown, searchable

Filter = Mapping[str, object]

FILTERS = "q", "patient_id", "from", "to", "decision", "urgency", "finished", "reviewed", "attended"
# The groups that a supervisor follows, and the filter that lists each.
GROUPS: Mapping[str, Filter] = {
    "all": {},
    "urgent": {"urgency": "urgent"},
    "referred": {"decision": "refer"},
    "unfinished": {"finished": False},
    "unreviewed": {"reviewed": False},
    "not_attended": {"attended": False},
}


def condition(only: Filter) -> tuple[str, list[Any]]:
    """The SQL for a filter, and its values. An empty value filters nothing."""
    refuse_unknown(only, FILTERS, "filter")
    parts = [_part(name, given) for name, given in only.items() if given not in ("", None)]
    return " AND ".join(part[0] for part in parts) or "1", [value for part in parts for value in part[1:]]


def _part(name: str, given: object) -> tuple[Any, ...]:
    text = searchable(str(given).strip())
    match name:
        case "q":
            return "(instr(search, ?) OR id = ?)", text, text
        case "patient_id":
            return "search = ?", text
        case "from":
            return "created >= ?", _moment(name, given, time.min)
        case "to":
            return "created <= ?", _moment(name, given, time.max)
        case "decision":
            return "decision = ?", as_choice(name, given, ("refer", "no_referral", "incomplete"))
        case "urgency":
            return "urgency = ?", as_choice(name, given, ("urgent", "routine"))
        case "attended":
            return "decision = 'refer' AND attended = ?", as_flag(name, given)
    return f"{name} = ?", as_flag(name, given)


def _moment(name: str, given: object, time_of_day: time) -> str:
    """A whole day counts at both ends. Without an offset, the time is the station's own."""
    text = str(given).strip().replace("Z", "+00:00")
    try:
        is_day = len(text) <= len("2025-12-31")
        moment = (
            datetime.combine(date.fromisoformat(text), time_of_day)
            if is_day
            else datetime.fromisoformat(text)
        )
        return timestamp(moment.astimezone(timezone.utc))
    except (ValueError, OverflowError):
        raise StationError(
            "bad_request",
            f"`{name}` must be a day such as 2025-12-31, or a time such as 2025-12-31T08:00-03:00.",
        ) from None
