from collections import Counter
from contextlib import ExitStack
from functools import cache

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# These start first, so that no process is left alone with one at the end.
LONGEST_GROUPS = [
    "cluster",
    "tests.test_combinations",
    "text.test_texts",
    "models.test_scikit_learn_checks",
    "server.test_routes",
    "server.test_page",
    "search.test_compiling",
    "tests.test_docs",
]
_cluster = ExitStack()


def _group(item):
    return item.get_closest_marker("xdist_group").args[0]


def _turn(item):
    """Tests that kill workers end the cluster's group, since new workers must import everything."""
    rank = [*LONGEST_GROUPS, _group(item)].index(_group(item))
    return rank, bool(item.get_closest_marker("kills_workers"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests stay in one process, so that its fixtures are made once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
    items.sort(key=_turn)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """Even an idle cluster takes a sixth of a core, so it goes when its group is done."""
    if nextitem is None or _group(nextitem) != "cluster":
        _client.cache_clear()
        _cluster.close()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    """A run that could not check everything ends by saying what it lacked."""
    yield
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).most_common():
        terminalreporter.line(f"{count} not run: {reason.removeprefix('Skipped: ')}", yellow=True)


@cache
def _client():
    import dask

    from nearkin.distributed import connect

    _cluster.enter_context(dask.config.set({"distributed.worker.profile.enabled": False}))
    return _cluster.enter_context(connect(workers=2))


@pytest.fixture
def cluster_client():
    """Two worker processes on loopback, shared by the group "cluster"."""
    return _client()


@pytest.fixture
def least_effort(monkeypatch):
    """For the manual's examples and the demo, which give no `effort`."""
    import nearkin

    for model in nearkin.AutoKNNClassifier, nearkin.AutoKNNRegressor:
        monkeypatch.setattr(model.__init__, "__defaults__", (0.1,))
        assert model().effort == 0.1
