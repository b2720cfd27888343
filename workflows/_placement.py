"""Turning `workers`, `cluster` and `client` into a pool of workers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dask.system import CPU_COUNT

from franchise._options import Placement, validate
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Cluster, Pool, Threads

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 15
WORKER_SECONDS = 600


@contextmanager
def open_pool(placement: Mapping[str, Any], client: "Client | None" = None) -> Iterator[Pool]:
    options = validate(Placement, placement)
    if client is not None:
        yield _staffed(client)
    elif options["cluster"]:
        with _connect(options["cluster"]) as own:
            yield _staffed(own)
    else:
        yield Threads(options["workers"] or CPU_COUNT)


def _connect(address: str) -> "Client":
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answered there ({error})") from error


def _staffed(client: "Client") -> Cluster:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(f"the cluster had no workers for {WORKER_SECONDS} s") from error
    return Cluster(client)
