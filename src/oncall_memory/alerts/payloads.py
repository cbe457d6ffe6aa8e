"""Reads and masks each sender's webhook payload. Unknown fields and events are passed over."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from oncall_memory.alerts.labels import environment, place, sender, service_of
from oncall_memory.alerts.models import Alert, Delivery, Fault, digest
from oncall_memory.errors import InputError
from oncall_memory.masking.secrets import mask
from oncall_memory.records.intake import masked
from oncall_memory.records.models import MAX_NAME, MAX_TITLE, Incident, OptionalTime, validate
from oncall_memory.records.revisions import Actor
from oncall_memory.records.timeline import Event

# Grafana's test button, and two that always fire to show that alerting works.
_NO_INCIDENT = ("TestAlert", "Watchdog", "InfoInhibitor")
_NOT_EVALUATED = {
    "DatasourceNoData": "Data is missing for {}",
    "DatasourceError": "The query failed for {}",
}
_UNKNOWN = "The rule could not be evaluated, so nothing is known of what it watches."
_NOT_A_RECOVERY = ("Paused", "RuleDeleted", "Updated", "MissingSeries")
# What Datadog puts before a monitor's name, as in `[P1] [Triggered on {env:prod}] [TEST] Name`.
_DATADOG_MARK = re.compile(
    r"\[(?:P\d|(?P<test>TEST)|(?i:(?:Re-)?(?:Triggered|Warn(?:ing)?|No Data|Recovered|Renotify))"
    r"(?: on \{(?P<group>[^{}]*)\})?)\] ?"
)
_LONGEST = 20_000  # characters of one label or annotation


def _text(value: object) -> object:
    """Convert a webhook value to text that Postgres can store: secrets masked, length capped."""
    if value is None or isinstance(value, int | float):
        return "" if value is None else str(value)
    if not isinstance(value, str):
        return value
    return mask(re.sub("[\x00\ud800-\udfff]", "\ufffd", value[: 2 * _LONGEST]))[:_LONGEST].strip()


def _unless_unset(value: object) -> object:
    """Turn Go's zero timestamp (year 0001), which means "not set", into None."""
    return None if isinstance(value, str) and value.startswith("0001-") else value


Masked = Annotated[str, BeforeValidator(_text)]
Key = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int) else v or "")]
Labels = Annotated[dict[Masked, Masked], BeforeValidator(lambda value: value or {})]
Time = Annotated[OptionalTime, BeforeValidator(_unless_unset)]


class _Alert(BaseModel):
    status: Masked = ""
    labels: Labels = {}
    annotations: Labels = {}
    startsAt: Time = None
    endsAt: Time = None
    generatorURL: Masked = ""
    fingerprint: Key = ""


class _AlertGroup(BaseModel):
    alerts: list[_Alert]
    status: Masked = "firing"
    groupKey: Key = ""
    groupLabels: Labels = {}
    externalURL: Masked = ""
    truncatedAlerts: int | None = None


def _group(source: str, body: object) -> Delivery | None:
    """Parse an Alertmanager or Grafana webhook, grouping alerts by rule, service and place.

    Returns None if it holds only test or heartbeat alerts.
    """
    group = validate(_AlertGroup, body)
    sent = [alert for alert in group.alerts if alert.labels.get("alertname") not in _NO_INCIDENT]
    faults = defaultdict(list)
    for alert in sent:
        labels = alert.labels
        scope = repr([sender(group.externalURL, labels), *environment(labels)])
        subject = repr([labels.get("namespace"), service_of(labels)])
        faults[_name(labels), scope, subject].append(alert)
    if not faults:
        return None
    statuses = {group.status, *(alert.status or group.status for alert in group.alerts)}
    return Delivery(
        source=source,
        group=group.groupKey
        or str(sorted((group.groupLabels or _common([a.labels for a in sent])).items())),
        faults=[_fault(source, group, alerts, *names) for names, alerts in faults.items()],
        truncated=bool(group.truncatedAlerts),
        ended=statuses == {"resolved"},
    )


def _fault(
    source: str, group: _AlertGroup, sent: list[_Alert], rule: str, scope: str, subject: str
) -> Fault:
    reasons = {alert.annotations.get("grafana_state_reason") for alert in sent}
    reason = next((reason for reason in _NOT_A_RECOVERY if reason in reasons), None)
    sent = [_reword_if_not_evaluated(alert) for alert in sent]
    labels = _common([alert.labels for alert in sent])
    notes = _common([alert.annotations for alert in sent])
    alerts = []
    for alert in sent:
        firing = (alert.status or group.status) != "resolved"
        identity = f"{source} {alert.fingerprint or sorted(alert.labels.items())}"
        alerts.append(
            Alert(
                key=digest(identity, str(alert.startsAt or datetime.now(UTC).date())),
                firing=firing,
                starts_at=alert.startsAt or datetime.now(UTC),
                ends_at=None if firing else alert.endsAt,
                text=mask(_line(alert, labels, notes)),  # a label's name may show it to be a secret
                place=mask(place(labels)),
            )
        )
    told = [notes.get("description") or notes.get("message"), f"Alert: {_name(labels)}"]
    if group.truncatedAlerts:
        told.append(f"The sender left out {group.truncatedAlerts:,} more alerts.")
    record = _record(
        title=notes.get("summary") or _name(labels),
        service=service_of(sent[0].labels),
        description="\n".join(filter(None, told)),
        occurred_at=min(alert.starts_at for alert in alerts),
        source_url=sent[0].generatorURL,
        tags=[f"{name}: {value}" for name, value in labels.items()][:50],
    )
    return Fault(
        record=record,
        alerts=alerts,
        rule=rule,
        scope=scope,
        subject=subject,
        severity=labels.get("severity", ""),
        doubt=reason and f"Grafana gave the reason {reason}, which is not a recovery.",
    )


def _reword_if_not_evaluated(alert: _Alert) -> _Alert:
    """Reword a Grafana no-data or query-error alert, whose text falsely claims a breach."""
    if (trouble := _NOT_EVALUATED.get(alert.labels.get("alertname", ""))) is None:
        return alert
    rule = alert.labels.get("rulename") or "an alert rule"
    description = f"{_UNKNOWN} {alert.annotations.get('Error', '')}".strip()
    notes = {"summary": trouble.format(rule), "description": description}
    return alert.model_copy(update={"annotations": notes})


def _common(each: list[dict[str, str]]) -> dict[str, str]:
    return {k: v for k, v in each[0].items() if all(other.get(k) == v for other in each)}


def _name(labels: Mapping[str, str]) -> str:
    name = labels.get("alertname") or "Unnamed alert"
    return f"{labels['rulename']} ({name})" if labels.get("rulename") else name


def _line(alert: _Alert, labels: Mapping[str, str], notes: Mapping[str, str]) -> str:
    """Describe an alert in one line, without the labels and annotations common to its group."""
    own = [alert.annotations.get(name) for name in ("summary", "description") if name not in notes]
    where = ", ".join(f"{k}={v}" for k, v in alert.labels.items() if k not in labels)
    said = " ".join(filter(None, own)) or notes.get("summary") or _name(alert.labels)
    return " ".join((f"{said} ({where})" if where else said).split())[:_LONGEST]


class _Reference(BaseModel):
    id: Key = ""
    summary: Masked = ""
    html_url: Masked = ""


class _PagerDutyData(_Reference):
    title: Masked = ""
    status: Masked = ""
    created_at: Time = None
    service: _Reference | None = None
    incident: _Reference | None = None
    content: Masked = ""


class _PagerDutyEvent(BaseModel):
    event_type: Masked
    occurred_at: Time = None
    agent: _Reference | None = None
    data: Any = None


class _PagerDuty(BaseModel):
    event: _PagerDutyEvent


def _pagerduty(source: str, body: object) -> Delivery | None:
    event = validate(_PagerDuty, body).event
    kind = event.event_type.removeprefix("incident.")
    if kind not in ("triggered", "reopened", "acknowledged", "resolved", "annotated"):
        return None
    data = validate(_PagerDutyData, event.data)
    about = data.incident if kind == "annotated" else data
    if not (about and about.id):
        raise InputError("event.data.id: the event names no incident", field="event.data.id")
    began = data.created_at or event.occurred_at or datetime.now(UTC)
    record = _record(
        id=f"{source}:{about.id}",  # as an import of PagerDuty's CSV names it
        title=data.title or about.summary or "PagerDuty incident",
        service=data.service.summary if data.service else None,
        occurred_at=began,
        source_url=about.html_url,
    )
    alerts, note = [], None
    if kind != "annotated":
        alert = Alert(
            key=digest(record.id, ""),
            firing=kind != "resolved" and data.status != "resolved",
            starts_at=began,
            ends_at=event.occurred_at if kind == "resolved" else None,
            changed_at=event.occurred_at,
            text=record.title,
        )
        alerts.append(alert)
    elif data.content:
        author = Actor((event.agent and event.agent.summary[:MAX_NAME]) or source).author
        note = Event(at=datetime.now(UTC), kind="note", author=author, text=data.content)
    else:
        return None
    faults = [Fault(record=record, alerts=alerts, rule=record.id)]
    return Delivery(source, record.id, faults, named=True, note=note, note_id=data.id)


class _Datadog(BaseModel):
    """A Datadog webhook's body, as the template in docs/integrations.md defines it."""

    cycle: Key = ""
    monitor: Key = ""
    title: Masked
    message: Masked = ""
    transition: Masked = ""
    service: Masked = ""
    tags: Masked = ""
    link: Masked = ""
    date: Time = None


def _datadog(source: str, body: object) -> Delivery | None:
    sent = validate(_Datadog, body)
    monitor, group = sent.title, ""
    while mark := _DATADOG_MARK.match(monitor):
        if mark["test"]:
            return None
        monitor, group = monitor[mark.end() :], mark["group"] or group
    if not sent.cycle:
        raise InputError("cycle: send $ALERT_CYCLE_KEY", field="cycle")
    tags = dict(tag.strip().partition(":")[::2] for tag in sorted(sent.tags.split(",")))
    tags |= dict(tag.strip().partition(":")[::2] for tag in group.split(","))
    began, where = sent.date or datetime.now(UTC), ", ".join(environment(tags))
    monitor = monitor or "Datadog alert"
    no_data, recovered = sent.transition.endswith("No Data"), sent.transition == "Recovered"
    rule = _NOT_EVALUATED["DatasourceNoData"].format(monitor) if no_data else monitor
    service = "" if sent.service.startswith("$") else sent.service
    record = _record(
        title=f"{rule} ({where})" if where else rule,
        service=service or tags.get("service"),
        description=_UNKNOWN if no_data else sent.message,
        occurred_at=began,
        source_url=sent.link,
    )
    alert = Alert(
        key=digest(f"{source} {sent.cycle}", ""),
        firing=not recovered,
        starts_at=began,
        ends_at=began if recovered else None,
        changed_at=sent.date,
        text=mask(f"{rule} ({group})") if group else record.title,
    )
    subject = repr([sent.monitor, tags.get("kube_namespace"), record.service])
    fault = Fault(record=record, alerts=[alert], rule=rule, scope=where, subject=subject)
    return Delivery(source, sent.cycle, [fault])


def _record(title: str, service: str | None, **fields: object) -> Incident:
    named = {"title": " ".join(title.split())[:MAX_TITLE], "service": (service or "")[:MAX_NAME]}
    return masked(validate(Incident, {**named, **fields, "status": "open"}))


READERS = {"alertmanager": _group, "grafana": _group, "pagerduty": _pagerduty, "datadog": _datadog}


def read_payload(source: str, body: object) -> Delivery | None:
    """Parse a monitoring tool's webhook body. None for a test or an irrelevant event."""
    return READERS[source](source, body)
