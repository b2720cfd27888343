"""Resources for Kubernetes and the Dask operator, sent with kubectl.

A run's first object owns the others, so that they go when it does. For `submit` that is a Job,
which Kubernetes deletes once it has ended. The operator's own DaskJob would stay for good.
"""

import json
import os
import re
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from franchise._clusters.commands import call, quote_log
from franchise._clusters.profile import ATTEMPTS, DASHBOARD, WORKER_FLAGS, Profile, Resources
from franchise._clusters.schedulers import Queued
from franchise.pipeline import stopping
from franchise.pipeline.errors import InputError, NoClusterError, extra
from franchise.pipeline.pools import log

if TYPE_CHECKING:
    from distributed import Security

PORT = 8786
PORT_NAME = "tcp-comm"  # the operator's definitions let a service's target be a name only
KEYS = "/etc/franchise"  # where pods find the secret
START_SECONDS = 1800  # for the scheduler's pod, which may need a new node, and then its image
NO_SCHEDULER = f"the scheduler's pod was not ready within {START_SECONDS} s"
OPERATOR_SECONDS = 120  # for the operator to ask for that pod
LOOK_SECONDS = 10  # between looks at the workers' pods
LABEL = "app.kubernetes.io/instance"
NO_IMAGE = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")

# The driver's pod is told its scheduler so, since the name is not known when its script is written.
ADDRESS_VARIABLE = "DASK_SCHEDULER_ADDRESS"

Resource = dict[str, Any]


def submit(profile: Profile, script: Path) -> str:
    name = _new_name()
    resources = [_job(profile, name, script)]
    resources += [_cluster(profile, name)] if profile.workers else []
    with _deleted_on_failure(profile, name, "job"):
        _create(profile, resources)
    return name


def look(profile: Profile, name: str) -> Queued | None:
    if not (jobs := _get(profile, "jobs", name)):
        return None
    status = jobs[0].get("status", {})
    met = {c["type"] for c in status.get("conditions", []) if c["status"] == "True"}
    if met & {"Complete", "Failed"}:
        return None
    if status.get("ready") or status.get("terminating"):
        return Queued(running=True)
    return Queued(running=False, fault=_fault(profile, name, "driver"))


def cancel(profile: Profile, name: str) -> None:
    """A deadline ends the driver alone, so that it still has its workers while it saves."""
    if (found := look(profile, name)) and found.running:
        deadline = json.dumps({"spec": {"activeDeadlineSeconds": 1}})
        _kubectl(profile, "patch", "job", name, "--type=merge", "--patch", deadline)
    else:
        _delete(profile, name, "job")


class Pods:
    """A cluster that is reached through a port on loopback."""

    def __init__(self, profile: Profile, name: str, address: str, security: "Security") -> None:
        self.profile, self.name, self.address, self.security = profile, name, address, security
        self._due = 0.0

    def check_workers(self) -> None:
        """Kubernetes replaces workers itself, and for ever, even if none can start."""
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + LOOK_SECONDS
            with suppress(InputError):  # a fit can outlast a busy API server
                if fault := _fault(self.profile, self.name, "worker"):
                    raise NoClusterError(fault)


@contextmanager
def cluster(profile: Profile) -> Iterator[Pods]:
    name = _new_name()
    with _deleted_on_failure(profile, name, "daskcluster"):
        security = _create(profile, [_cluster(profile, name)])
        _wait_for_scheduler(profile, name)
        with _forwarded(profile, name) as address:
            yield Pods(profile, name, address, security)
    _delete(profile, name, "daskcluster")


@contextmanager
def _forwarded(profile: Profile, name: str) -> Iterator[str]:
    forward = ["port-forward", "--address=127.0.0.1", f"service/{name}-scheduler", f":{PORT}"]
    output: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(_command(profile, *forward), start_new_session=True, **output) as tunnel:
        try:
            assert tunnel.stdout
            said = ""
            while not (port := re.search(r"Forwarding from (127\.0\.0\.1:\d+)", said)):
                if not (line := tunnel.stdout.readline()):
                    raise NoClusterError(f"kubectl could not forward a port:{quote_log(said)}")
                said += line
            # It notes every connection, and would stop once the pipe was full.
            threading.Thread(target=tunnel.stdout.read, daemon=True).start()
            yield f"tls://{port[1]}"
        finally:
            tunnel.kill()


def _job(profile: Profile, name: str, script: Path) -> Resource:
    folder = profile.shared_folder
    if not (profile.claim and folder and script.is_relative_to(folder)):
        raise InputError(
            f"{profile.path}: submit needs a claim, and a shared_folder that holds the job file"
        )
    driver = _pod(profile, name, "driver", profile.driver, ["bash", str(script)])
    driver |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": profile.grace_seconds}
    evicted = {
        "action": "Ignore",
        "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
    }
    spec = {
        "template": {"metadata": {"labels": {LABEL: name}}, "spec": driver},
        "backoffLimit": 0,
        "podFailurePolicy": {"rules": [evicted]},  # such a driver is started again
        "ttlSecondsAfterFinished": 0,
    }
    return _resource("batch/v1", "Job", name, spec=spec)


def _cluster(profile: Profile, name: str) -> Resource:
    run = [profile.python, "-m"]
    scheduler = [*run, "distributed.cli.dask_scheduler", "--protocol", "tls", "--port", str(PORT)]
    scheduler += ["--dashboard-address", DASHBOARD]
    worker = [*run, "distributed.cli.dask_worker", _address(name), "--no-nanny", *WORKER_FLAGS]
    worker += ["--nthreads", str(profile.worker.cores)]
    selector = {"dask.org/cluster-name": name, "dask.org/component": "scheduler"}
    port = {"name": PORT_NAME, "protocol": "TCP", "port": PORT, "targetPort": PORT_NAME}
    pod = _pod(profile, name, "scheduler", profile.worker._replace(cores=1), scheduler)
    pod["containers"][0] |= {
        "ports": [{"name": PORT_NAME, "containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": PORT_NAME}, "periodSeconds": 2},
    }
    service = {"type": "ClusterIP", "selector": selector, "ports": [port]}
    workers = _pod(profile, name, "worker", profile.worker, worker)
    spec = {
        "scheduler": {"spec": pod, "service": service},
        "worker": {"replicas": profile.workers, "spec": workers},
    }
    return _resource("kubernetes.dask.org/v1", "DaskCluster", name, spec=spec)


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
    pod: Resource = {"volumes": volumes}
    if profile.claim and profile.shared_folder:
        # The image's user could not write to the volume, nor we to what that user left there.
        pod["securityContext"] = _own_user()
        variables |= {"HOME": "/tmp", "USER": "franchise"}  # the image has no such account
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
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    return pod | {"containers": [container]}


def _own_user() -> dict[str, Any]:
    """Not `fsGroup`, which would change the group of every file on a shared volume."""
    if not hasattr(os, "getuid"):
        return {}
    groups = os.getgroups()
    return {"runAsUser": os.getuid(), "runAsGroup": os.getgid(), "supplementalGroups": groups}


def _create(profile: Profile, resources: list[Resource]) -> "Security":
    """With a new self-signed certificate, which every member presents and alone trusts."""
    from distributed import Security

    with extra("cluster"):
        import cryptography  # noqa: F401
    security = Security.temporary()
    keys = security.get_tls_config_for_role("client")
    first, *owned = resources
    name = first["metadata"]["name"]
    owned.append(_resource("v1", "Secret", name, stringData={k: keys[k] for k in ("cert", "key")}))
    uid = _kubectl(profile, "create", "-f", "-", "-o", "jsonpath={.metadata.uid}", given=first)
    owner = {"apiVersion": first["apiVersion"], "kind": first["kind"], "name": name, "uid": uid}
    for resource in owned:
        resource["metadata"]["ownerReferences"] = [owner]
        _kubectl(profile, "create", "-f", "-", given=resource)
    return security


@contextmanager
def _deleted_on_failure(profile: Profile, name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(InputError):  # the first error is the one to report
            _delete(profile, name, kind)
        raise


def _delete(profile: Profile, name: str, kind: str) -> None:
    """The operator makes a group of workers with no owner, and gives it one a moment later."""
    kinds = f"{kind},daskworkergroup" if profile.workers else kind
    _kubectl(profile, "delete", kinds, "-l", f"{LABEL}={name}", "--wait=false")


def _wait_for_scheduler(profile: Profile, name: str) -> None:
    began, told = time.monotonic(), False
    while not any(found["ready"] for found in _containers(profile, name, "scheduler")):
        if fault := _fault(profile, name, "scheduler"):
            raise NoClusterError(fault)
        if (waited := time.monotonic() - began) > START_SECONDS:
            raise NoClusterError(NO_SCHEDULER)
        if waited > OPERATOR_SECONDS and not _get(profile, "deployments", name):
            raise NoClusterError("the Dask operator did nothing; does it watch this namespace?")
        if waited > LOOK_SECONDS and not told:
            told = True
            log.warning(f"Waiting for the scheduler's pod, for up to {START_SECONDS} s.")
        stopping.check()
        time.sleep(2)


def _fault(profile: Profile, name: str, role: str) -> str | None:
    """Why no pod with this role can run, if that is so."""
    faults = [_container_fault(found) for found in _containers(profile, name, role)]
    return f"the {role}'s pod {faults[0]}" if faults and all(faults) else None


def _container_fault(status: dict[str, Any]) -> str | None:
    waiting = status.get("state", {}).get("waiting", {})
    if waiting.get("reason") in NO_IMAGE:
        return f"has no image: {waiting.get('message', waiting['reason'])}"
    if waiting.get("reason") == "CrashLoopBackOff" and status["restartCount"] >= ATTEMPTS - 1:
        last = status.get("lastState", {}).get("terminated", {})
        said = quote_log(last.get("message") or last.get("reason", ""))
        return f"failed {status['restartCount'] + 1} times. Its log ends:{said}"
    return None


def _containers(profile: Profile, name: str, role: str) -> list[dict[str, Any]]:
    statuses = (pod["status"].get("containerStatuses", []) for pod in _get(profile, "pods", name))
    return [found for own in statuses for found in own if found["name"] == role]


def _get(profile: Profile, kind: str, name: str) -> list[Resource]:
    return json.loads(_kubectl(profile, "get", kind, "-l", f"{LABEL}={name}", "-o", "json"))[
        "items"
    ]


def _resource(version: str, kind: str, name: str, **content: Any) -> Resource:
    metadata = {"name": name, "labels": {LABEL: name}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **content}


def _new_name() -> str:
    return f"franchise-{uuid.uuid4().hex[:10]}"


def _address(name: str) -> str:
    return f"tls://{name}-scheduler:{PORT}"


def _kubectl(profile: Profile, *arguments: str, given: Resource | None = None) -> str:
    return call(*_command(profile, *arguments), given=json.dumps(given) if given else "")


def _command(profile: Profile, *arguments: str) -> list[str]:
    return ["kubectl", *[f"--namespace={profile.namespace}"] * bool(profile.namespace), *arguments]
