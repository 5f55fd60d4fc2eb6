"""Private parts of the Jobs API client."""

from typing import Any

import requests
from ray.job_submission import JobSubmissionClient

_CONNECT_TIMEOUT_SECONDS = 5
_READ_TIMEOUT_SECONDS = 120


class TimeoutJobSubmissionClient(JobSubmissionClient):
    """Ray's client sends its requests without a timeout."""

    def _do_request(self, method: str, endpoint: str, **options: Any) -> requests.Response:
        read_timeout = _CONNECT_TIMEOUT_SECONDS if "version" in endpoint else _READ_TIMEOUT_SECONDS
        return super()._do_request(
            method, endpoint, timeout=(_CONNECT_TIMEOUT_SECONDS, read_timeout), **options
        )

    def get_json(self, endpoint: str) -> Any:
        response = self._do_request("GET", endpoint)
        response.raise_for_status()
        return response.json()
