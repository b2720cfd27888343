"""Stands in for a node of Kubernetes: it runs each pod's command as a local process.

An image whose name begins with "missing" cannot be pulled, and a scheduler's pod of one whose name
begins with "slow" starts late. Any other is this machine, with the Dockerfile's user.
"""

import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import kr8s

IMAGE_USER = 1000
SLOW_SECONDS = 40


class Container:
    def __init__(self, pod, home):
        self.spec, self.folder = pod.raw["spec"], home / pod.name
        [self.container] = self.spec["containers"]
        slow = self.container["image"].startswith("slow") and self.container["name"] == "scheduler"
        self.due = time.monotonic() + SLOW_SECONDS * slow
        self.process, self.told, self.restarts, self.last, self.deadline = None, None, 0, {}, None
        self.folder.mkdir()

    def start(self):
        secret = kr8s.objects.Secret.get(self.spec["volumes"][0]["secret"]["secretName"])
        for name, content in secret.raw["data"].items():
            (self.folder / name).write_bytes(base64.b64decode(content))
        mount = self.container["volumeMounts"][0]["mountPath"]
        env = {
            v["name"]: v["value"].replace(mount, str(self.folder)) for v in self.container["env"]
        }
        with Path("/etc/hosts").open("a") as hosts:
            hosts.write(f"127.0.0.1 {secret.name}-scheduler\n")
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [word.replace("$$", "$") for word in self.container["command"]],
                env=env | dict(os.environ),  # whose home has the compiled samplers
                user=self.spec.get("securityContext", {}).get("runAsUser", IMAGE_USER),
                cwd="/",
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self):
        with contextlib.suppress(ProcessLookupError, AttributeError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def advance(self, deleted):
        """The pod's phase, and its container's state."""
        if not self.process:
            if deleted:
                return "Failed", {"terminated": {"exitCode": 137}}
            if self.container["image"].startswith("missing"):
                why = f"Back-off pulling image {self.container['image']}"
                return "Pending", {"waiting": {"reason": "ImagePullBackOff", "message": why}}
            if time.monotonic() > self.due:
                with contextlib.suppress(kr8s.NotFoundError):
                    self.start()
            return "Pending", {"waiting": {"reason": "ContainerCreating"}}
        if deleted and not self.deadline:
            self.deadline = time.monotonic() + self.spec["terminationGracePeriodSeconds"]
            self.process.terminate()
        if deleted and time.monotonic() > self.deadline:
            self.kill()
        if (code := self.process.poll()) is None:
            return "Running", {"running": {}}
        self.kill()
        ended = {"exitCode": abs(code), "message": (self.folder / "log").read_text()[-2048:]}
        if deleted or self.spec["restartPolicy"] == "Never":
            return "Failed" if code else "Succeeded", {"terminated": ended}
        self.restarts, self.last = self.restarts + 1, {"terminated": ended}
        self.start()
        return "Running", {"waiting": {"reason": "CrashLoopBackOff"}}

    def listens(self):
        if not (probe := self.container.get("readinessProbe")):
            return True
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        port = f"sport = :{ports[probe['tcpSocket']['port']]}"
        return bool(subprocess.check_output(["ss", "-Hltn", port], stderr=subprocess.DEVNULL))

    def tend(self, pod):
        deleted = "deletionTimestamp" in pod.raw["metadata"]
        phase, state = self.advance(deleted)
        ready = "running" in state and self.listens()
        own = {"name": self.container["name"], "image": self.container["image"], "imageID": ""}
        own |= {"ready": ready, "restartCount": self.restarts}
        own |= {"state": state, "lastState": self.last}
        status = {"phase": phase, "containerStatuses": [own]}
        if status != self.told:
            conditions = [c for c in pod.raw["status"].get("conditions", []) if c.type != "Ready"]
            conditions.append({"type": "Ready", "status": str(ready)})
            pod.patch({"status": status | {"conditions": conditions}}, subresource="status")
            self.told = status
        if deleted and "terminated" in state:
            pod.delete(force=True)


def bind(pod):
    """A pod that is on no node would be deleted at once, with no time to end."""
    binding = {"metadata": {"name": pod.name}, "target": {"name": "here"}}
    path = f"/api/v1/namespaces/default/pods/{pod.name}/binding"
    command = ["kubectl", "create", "--raw", path, "-f", "-"]
    subprocess.run(command, input=json.dumps(binding), text=True)


def main(home):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    containers = {}
    try:
        while True:
            for pod in kr8s.get("pods"):
                if pod.name not in containers:
                    containers[pod.name] = Container(pod, home)
                    bind(pod)
                with contextlib.suppress(kr8s.NotFoundError):
                    containers[pod.name].tend(pod)
            time.sleep(0.5)
    finally:
        for container in containers.values():
            container.kill()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
