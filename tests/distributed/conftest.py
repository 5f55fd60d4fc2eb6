import pytest


@pytest.fixture(scope="module")
def cluster():
    """One embedded Ray cluster for a module's runs."""
    from hcl_amr_dist.distributed.cluster import connect_to_cluster

    with connect_to_cluster():
        yield


@pytest.fixture(scope="module")
def rank_pools(tmp_path_factory):
    """A `RankPool` for each of the world sizes 1 and 2."""
    from tests.distributed.rank_pool import RankPool

    directory = tmp_path_factory.mktemp("rendezvous")
    with RankPool(1, directory / "1") as one_rank, RankPool(2, directory / "2") as two_ranks:
        yield {1: one_rank, 2: two_ranks}
