"""Resources for the Dask operator, sent with kubectl."""

import json
import re
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from franchise._clusters.commands import call
from franchise._clusters.profile import DASHBOARD, WORKER_FLAGS, Profile, Resources
from franchise.pipeline.errors import ClusterError, InputError, extra

if TYPE_CHECKING:
    from distributed import Security

API = "kubernetes.dask.org/v1"
PORT = 8786
KEYS = "/etc/franchise"  # where pods find the secret
START_SECONDS = 600  # for the scheduler's pod, whose image may have to be pulled
LABEL = "app.kubernetes.io/instance"

# The driver's pod is told its scheduler so, since the name is not known when its script is written.
ADDRESS_VARIABLE = "DASK_SCHEDULER_ADDRESS"


def submit(profile: Profile, script: Path) -> str:
    name = _new_name()
    _create(profile, name, job_resource(profile, name, script))
    return name


def phase(profile: Profile, name: str) -> str | None:
    found = _kubectl(profile, "get", "daskjob", name, "--ignore-not-found", "-o", "json")
    state = json.loads(found).get("status", {}).get("jobStatus") if found.strip() else "Failed"
    return {"Successful": None, "Failed": None, "Running": "running"}.get(state, "pending")


def delete(profile: Profile, name: str) -> None:
    _kubectl(
        profile, "delete", "daskjob,daskcluster,secret", "-l", f"{LABEL}={name}", "--wait=false"
    )


@contextmanager
def cluster(profile: Profile) -> Iterator[tuple[str, "Security"]]:
    """A cluster, reached through a port on loopback."""
    name = _new_name()
    try:
        security = _create(profile, name, _resource("DaskCluster", name, _cluster(profile, name)))
        _wait_for_scheduler(profile, name)
        forward = ["port-forward", "--address=127.0.0.1", f"service/{name}-scheduler", f":{PORT}"]
        with subprocess.Popen(
            _command(profile, *forward), stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as tunnel:
            try:
                assert tunnel.stdout
                if not (port := re.search(r"127\.0\.0\.1:\d+", tunnel.stdout.readline())):
                    raise ClusterError("kubectl could not forward a port to the scheduler")
                yield f"tls://{port[0]}", security
            finally:
                tunnel.kill()
    finally:
        delete(profile, name)


def job_resource(profile: Profile, name: str, script: Path) -> dict[str, Any]:
    folder = profile.shared_folder
    if not (profile.claim and folder and script.is_relative_to(folder)):
        raise InputError(
            f"{profile.path}: submit needs a claim, and a shared_folder that holds the job file"
        )
    driver = _pod(profile, name, "driver", profile.driver, ["bash", str(script)])
    driver |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": profile.grace_seconds}
    return _resource(
        "DaskJob", name, {"job": {"spec": driver}, "cluster": {"spec": _cluster(profile, name)}}
    )


def _cluster(profile: Profile, name: str) -> dict[str, Any]:
    run = [profile.python, "-m"]
    scheduler = [*run, "distributed.cli.dask_scheduler", "--protocol", "tls", "--port", str(PORT)]
    scheduler += ["--dashboard-address", DASHBOARD]
    worker = [*run, "distributed.cli.dask_worker", _address(name), *WORKER_FLAGS]
    worker += ["--nthreads", str(profile.worker.cores)]
    selector = {"dask.org/cluster-name": name, "dask.org/component": "scheduler"}
    port = {"name": "tcp-comm", "protocol": "TCP", "port": PORT, "targetPort": PORT}
    pod = _pod(profile, name, "scheduler", profile.worker._replace(cores=1), scheduler)
    pod["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": PORT}}
    return {
        "scheduler": {
            "spec": pod,
            "service": {"type": "ClusterIP", "selector": selector, "ports": [port]},
        },
        "worker": {
            "replicas": profile.workers,
            "spec": _pod(profile, name, "worker", profile.worker, worker),
        },
    }


def _pod(
    profile: Profile, name: str, role: str, size: Resources, command: list[str]
) -> dict[str, Any]:
    comm = "DASK_DISTRIBUTED__COMM__"
    variables = {ADDRESS_VARIABLE: _address(name), f"{comm}REQUIRE_ENCRYPTION": "True"}
    variables[f"{comm}TLS__CA_FILE"] = f"{KEYS}/cert"
    for user in ("SCHEDULER", "WORKER", "CLIENT"):
        variables |= {f"{comm}TLS__{user}__{n.upper()}": f"{KEYS}/{n}" for n in ("cert", "key")}
    volumes: list[dict[str, Any]] = [{"name": "keys", "secret": {"secretName": name}}]
    mounts = [{"name": "keys", "mountPath": KEYS}]
    if profile.claim and profile.shared_folder:
        volumes.append({"name": "data", "persistentVolumeClaim": {"claimName": profile.claim}})
        mounts.append({"name": "data", "mountPath": profile.shared_folder})
    amounts = {"cpu": str(size.cores), "memory": f"{size.mebibytes}Mi"}
    container = {
        "name": role,
        "image": profile.image,
        "command": [word.replace("$", "$$") for word in command],  # Kubernetes expands $(NAME)
        "env": [{"name": key, "value": value} for key, value in variables.items()],
        "resources": {"requests": amounts, "limits": amounts},
        "volumeMounts": mounts,
    }
    return {"containers": [container], "volumes": volumes}


def _create(profile: Profile, name: str, resource: dict[str, Any]) -> "Security":
    """With a new self-signed certificate, which every member presents and alone trusts."""
    from distributed import Security

    with extra("cluster"):
        import cryptography  # noqa: F401
    security = Security.temporary()
    keys = security.get_tls_config_for_role("client")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": resource["metadata"]}
    secret["stringData"] = {"cert": keys["cert"], "key": keys["key"]}
    listed = {"apiVersion": "v1", "kind": "List", "items": [secret, resource]}
    _kubectl(profile, "create", "-f", "-", given=json.dumps(listed))
    return security


def _wait_for_scheduler(profile: Profile, name: str) -> None:
    labels = f"dask.org/cluster-name={name},dask.org/component=scheduler"
    ready = "jsonpath={.items[*].status.containerStatuses[*].ready}"
    deadline = time.monotonic() + START_SECONDS
    while "true" not in _kubectl(profile, "get", "pods", "-l", labels, "-o", ready):
        if time.monotonic() > deadline:
            raise ClusterError(f"the scheduler's pod was not ready within {START_SECONDS} s")
        time.sleep(2)


def _resource(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    metadata = {"name": name, "labels": {LABEL: name}}
    return {"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec}


def _new_name() -> str:
    return f"franchise-{uuid.uuid4().hex[:10]}"


def _address(name: str) -> str:
    return f"tls://{name}-scheduler:{PORT}"


def _kubectl(profile: Profile, *arguments: str, given: str = "") -> str:
    return call(*_command(profile, *arguments), given=given)


def _command(profile: Profile, *arguments: str) -> list[str]:
    return ["kubectl", *[f"--namespace={profile.namespace}"] * bool(profile.namespace), *arguments]
