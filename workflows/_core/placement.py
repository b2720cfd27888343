"""Turning `workers`, `cluster` and `client` into a pool of workers."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from franchise._clusters.profile import find_profile, read_profile
from franchise._clusters.schedulers import usable_cores
from franchise._core.options import Placement
from franchise._formats.settings import validate
from franchise.pipeline.pools import Pool, Threads

if TYPE_CHECKING:
    from distributed import Client

    from franchise.pipeline.cluster import ClusterShare


@contextmanager
def open_pool(
    placement: Mapping[str, Any], client: "Client | ClusterShare | None" = None
) -> Iterator[Pool]:
    options = validate(Placement, placement)
    with open_cluster(options, client) as share:
        if share is None:
            yield Threads(options["workers"] or usable_cores())
        else:
            from franchise.pipeline.cluster import Cluster

            yield Cluster(share, options["wait_seconds"])


def open_cluster(
    placement: Mapping[str, Any], client: "Client | ClusterShare | None"
) -> AbstractContextManager["ClusterShare | None"]:
    """The client's cluster, or else the one that these options name, if any."""
    if not (cluster := placement["cluster"]) and client is None:
        return nullcontext()
    from franchise._clusters.starting import borrow, connect, start

    if client is not None:
        return nullcontext(borrow(client))
    if not (path := find_profile(cluster)):
        return connect(cluster)
    profile = read_profile(path, placement["workers"])
    return nullcontext() if profile.workers == 0 else start(profile)
