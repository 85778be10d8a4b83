"""The fixtures of the daemon's tests, which name this module in pytest_plugins."""

import os

import pytest

from daemons import Cluster, Collector, Daemon, Fleet, Hook, Sentry


@pytest.fixture
def daemon(public_dir, cgroup):
    """Starts one, with these sections' keys besides the usual."""
    made = []

    def start(watched=cgroup, **sections):
        made.append(Daemon(public_dir, watched, **sections))
        return made[-1].start()

    yield start
    for each in made:
        each.close()


@pytest.fixture
def receivers():
    """An OTLP collector, Sentry and a chat hook."""
    made = [Collector(), Sentry(), Hook()]
    yield made
    for each in made:
        each.close()


@pytest.fixture(scope="session")
def whole_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    if url := os.environ.get("FAULTTRACE_TEST_SERVER"):  # see tools/current-clickhouse
        cluster.url = cluster.shards[0].url = url
        del cluster.shards[1]
        yield cluster
        return
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def fleet(whole_cluster):
    made = Fleet(whole_cluster)
    whole_cluster.create_table(made.database)
    yield made
    for shard in made.shards:
        if shard.process and shard.process.poll() is not None:
            shard.start()
