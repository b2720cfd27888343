"""The batch script that runs a job file's driver. Every path in it is quoted."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from franchise._batch.queues import QUEUES
from franchise._batch.state import State
from franchise._clusters.kubernetes import ADDRESS_VARIABLE, NO_SCHEDULER, START_SECONDS
from franchise._clusters.profile import Profile
from franchise.pipeline.errors import InputError

# Grid Engine sends a job's processes USR1 before it suspends them, and USR2 before it kills them.
_RUN = """\
trap '' USR1 USR2
{command} &
driver=$!
trap 'canceled=yes; kill -TERM $driver' TERM USR2
while wait $driver; status=$?; kill -0 $driver 2>/dev/null; do :; done"""

# The driver's pod may start minutes before the scheduler's. As process 1, it needs a trap to end.
_AWAIT_SCHEDULER = f"""\
trap 'exit 143' TERM
address=${{{ADDRESS_VARIABLE}#*//}}
until (: <"/dev/tcp/${{address/://}}") 2>/dev/null; do
  if [ $SECONDS -gt {START_SECONDS} ]; then
    echo "Error: {NO_SCHEDULER}"
    exit 1
  fi
  sleep 1
done"""

_REQUEUE = """\
if [ $status != 0 ] && [ -z "${{canceled-}}" ] &&
  [ $SECONDS -ge {limit} ] && [ $(wc -l <starts) -le {requeues} ]; then
  echo "Near the time limit, so the job goes back into the queue."
  {requeue}
fi"""


def driver_script(
    job_file: Path, profile: Profile, flags: Sequence[str], after: Path | None
) -> str:
    """`after` is a job file to wait for, where no scheduler does that."""
    if re.search(r"[\r\n]", f"{job_file}{profile.python}"):  # the next line could be a directive
        raise InputError(f"{str(job_file)!r}: a path with a line break cannot be submitted")
    queue, state = QUEUES[profile.scheduler], State(job_file)
    franchise = [profile.python, "-P", "-m", "franchise"]
    on_pods = profile.scheduler == "kubernetes" and profile.workers
    cluster = f'"${ADDRESS_VARIABLE}"' if on_pods else f"./{state.profile.name}"
    command = shlex.join([*franchise, "run", str(job_file), *flags])
    command += f" --cluster {cluster}"
    lines = [
        "#!/usr/bin/env bash",
        *queue.header(
            profile, "franchise-" + re.sub(r"[^\w.-]", "_", job_file.stem, flags=re.A)[:40]
        ),
        f"cd {shlex.quote(str(state.folder))} || exit 1",
        "exec >>log 2>&1",
        "date >>starts",
        *profile.prologue,
    ]
    if after:
        waiting = shlex.join([*franchise, "status", "--wait", str(after)])
        lines += [_RUN.format(command=waiting), "[ $status = 0 ] || exit 1"]
    if on_pods:
        lines.append(_AWAIT_SCHEDULER)
    if not queue.requeue:
        return "\n".join([*lines, _RUN.format(command=command), "exit $status", ""])
    limit, grace = profile.driver.seconds - profile.grace_seconds, profile.grace_seconds
    left = f"$(({limit} > SECONDS ? {limit} - SECONDS + 1 : 1))"  # after the prologue
    timeout = f"timeout --foreground --kill-after={3 * grace // 4} {left}"
    requeue = _REQUEUE.format(limit=limit, requeues=profile.requeues, requeue=queue.requeue)
    lines.append(_RUN.format(command=f"{timeout} {command}"))
    return "\n".join([*lines, requeue, "exit $status", ""])
