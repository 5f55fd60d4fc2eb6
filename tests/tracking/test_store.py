from unittest.mock import Mock

import pytest

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.tracking import store
from hcl_amr_dist.tracking.store import StoreError, retry_store_operation


@pytest.fixture(autouse=True)
def short_retry_interval(monkeypatch):
    monkeypatch.setattr(store, "RETRY_INTERVAL_SECONDS", 0.01)


def test_retry_returns_result_after_store_errors():
    operation = Mock(side_effect=[StoreError("unreachable"), StoreError("unreachable"), "1"])
    assert retry_store_operation(operation, "not registered") == "1"


def test_retry_raises_failure_message_after_timeout():
    operation = Mock(side_effect=StoreError("unreachable"))
    with pytest.raises(UserError, match=r"^not registered\. unreachable$"):
        retry_store_operation(operation, "not registered", timeout_seconds=0.05)


def test_retry_propagates_other_errors_immediately():
    operation = Mock(side_effect=UserError("invalid name"))
    with pytest.raises(UserError, match=r"^invalid name$"):
        retry_store_operation(operation, "not registered")
    assert operation.call_count == 1
