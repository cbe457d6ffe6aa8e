"""Reads the service, environment and host from a Prometheus alert's labels.

`job`, `service` and even `pod` often name the exporter that measured it, not the workload.
"""

import re
from collections.abc import Mapping

Labels = Mapping[str, str]

_SERVICE = ("service", "service_name", "app", "application", "app_kubernetes_io_name")
_WORKLOAD = ("workload", "deployment", "statefulset", "daemonset", "cronjob")
_DEPLOYMENT = ("cluster", "env", "environment", "stage")
_DATADOG_CLUSTER = ("kube_cluster_name", "cluster_name")
_ENVIRONMENT = (*_DEPLOYMENT, "region", "datacenter", "prometheus", *_DATADOG_CLUSTER)
_PLACE = ("pod", "node", "instance", "host")

# These measure anything, so their names say nothing of what is wrong.
_GENERAL_EXPORTER = re.compile(
    r"(?:^|[-_/])(?:kube[-_]state[-_]metrics|kubelet|cadvisor|pushgateway|blackbox"
    r"|(?:node|windows|snmp|process|cloudwatch)[-_]exporter)(?:$|[-_])"
    r"|^(?:node|kubernetes-[\w-]+)$"
)
_EXPORTER_OF = re.compile(r"^(?:.*prometheus[-_])?(.+?)[-_]exporter(?:$|[-_])")
# What Kubernetes adds to a workload's name: a hash with no vowel, an ordinal, or a schedule's time.
_GENERATED = re.compile(r"(?:-[b-df-hj-np-tv-xz2-9]{6,10}|-\d+)?-[b-df-hj-np-tv-xz2-9]{5}$|-\d+$")
# Alertmanager's address when it is given none, and what tells its replicas' host names apart.
_OWN_HOST = re.compile(r"http://([^/]{1,300}):\d+/?")
_REPLICA = re.compile(r"^[0-9a-f]{12}$|[-_][a-z]$|[-_]?\d+")


def service_of(labels: Labels) -> str | None:
    """Return the service that an alert's labels name. None if only a node or an exporter."""
    job = labels.get("job", "")[:300]
    if labels.get("alertname") == "TargetDown":  # here the exporter is what is down
        return labels.get("service") or job or None
    named = [labels.get(f"exported_{name}") or labels.get(name) for name in _SERVICE]
    workloads = [
        *(labels.get(name) for name in _WORKLOAD),
        _ungenerated(labels.get("job_name")),
        labels.get("horizontalpodautoscaler"),
    ]
    owners = [
        _ungenerated(labels.get("persistentvolumeclaim")),
        _ungenerated(labels.get("exported_pod") or labels.get("pod")),
    ]
    by_exporter = _is_exporter(job) or _is_exporter(labels.get("service", ""))
    order = [*workloads, *named, *owners] if by_exporter else [*named, *workloads, job, *owners]
    if found := next((name for name in order if name and not _is_exporter(name)), None):
        return found
    measured = not _GENERAL_EXPORTER.search(job) and _EXPORTER_OF.match(job)
    return measured[1] if measured else None


def environment(labels: Labels) -> list[str]:
    """Return an alert's environment labels, such as cluster and region, as `name=value`."""
    return [f"{name}={labels[name]}" for name in _ENVIRONMENT if labels.get(name)]


def sender(address: str, labels: Labels) -> str:
    """Turn an Alertmanager's `externalURL` into a name that all its replicas share."""
    if not (host := _OWN_HOST.fullmatch(address)):
        return address
    if any(map(labels.get, _DEPLOYMENT)):
        return ""
    return ".".join(_REPLICA.sub("", _GENERATED.sub("", part)) for part in host[1].split("."))


def place(labels: Labels) -> str:
    """Say where an alert fired: its environment, and its pod or host."""
    host = next((n for n in _PLACE if labels.get(n) and not _is_exporter(labels[n])), None)
    return ", ".join([*environment(labels), *([f"{host}={labels[host]}"] if host else [])])[:300]


def _is_exporter(name: str) -> bool:
    name = name[:300]
    return bool(_GENERAL_EXPORTER.search(name) or _EXPORTER_OF.match(name))


def _ungenerated(name: str | None) -> str | None:
    return name and _GENERATED.sub("", name[:300])
