"""unshare -n python -m benchmarks.namespaces WORKERS MEGABITS SWEEPS JOB INPUT [FLAGS]

One chain on workers that each have a network of their own, a slow link to a bridge, and no sight
of the input's folder. It prints a sweep's seconds, and leaves `far.nc` beside the input. It needs
root, and must itself start in a new network, so that nothing listens on the machine's own.
"""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from distributed import Client, LocalCluster

from benchmarks import measure as m

HUB, TUNE = "10.0.0.1", 4
WORKER = """
mount -t tmpfs none "$1" && echo && read -r _ && ip link set lo up && ip link set eth0 up &&
ip address add "$2/24" dev eth0 && tc qdisc add dev eth0 root $3 && shift 3 && exec "$@"
"""


def main(workers: int, megabits: int, sweeps: int, job: str, data: Path, *flags: str) -> float:
    if len(subprocess.check_output(["ip", "-o", "link", "show", "up"]).splitlines()):
        sys.exit("start this under `unshare -n`")
    slow = f"tbf rate {megabits}mbit burst 32kb latency 400ms"
    configure("ip link set lo up", "ip link add hub type bridge", "ip link set hub up")
    configure(f"ip address add {HUB}/24 dev hub")
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(0, host=HUB, dashboard_address=f"{HUB}:0"))
        for number in range(2, workers + 2):
            start_worker(stack, number, data.parent, slow, cluster.scheduler_address)
        with Client(cluster) as client:
            client.wait_for_workers(workers, timeout=300)
        flags = *flags, "--chains=1", f"--tune={TUNE}", "--checkpoint-seconds=3600"
        flags = *flags, f"--cluster={cluster.scheduler_address}"
        _, short, long = (
            m.fit(job, data, data.with_name("far.nc"), *flags, f"--draws={draws}").seconds
            for draws in (1, 1, 1 + sweeps)  # the first only warms the workers
        )
    return (long - short) / sweeps


def start_worker(stack: ExitStack, number: int, hidden: Path, slow: str, scheduler: str) -> None:
    host, link = f"10.0.0.{number}", f"link{number}"
    dask = Path(sys.executable).with_name("dask"), "worker", scheduler, "--host", host
    flags = "--nthreads=1", "--no-nanny", "--no-dashboard", "--memory-limit=0"
    command = ["unshare", "-nm", "sh", "-c", WORKER, "sh", hidden, host, slow, *dask, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    worker = stack.enter_context(subprocess.Popen(command, **pipes))
    stack.callback(worker.kill)
    worker.stdout.readline()  # its namespaces are there
    configure(
        f"ip link add {link} type veth peer name eth0 netns {worker.pid}",
        f"ip link set {link} master hub up",
        f"tc qdisc add dev {link} root {slow}",
    )
    worker.stdin.write(b"\n")
    worker.stdin.flush()


def configure(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)


if __name__ == "__main__":
    print(main(*map(int, sys.argv[1:4]), sys.argv[4], Path(sys.argv[5]), *sys.argv[6:]))
