"""Submitting and monitoring jobs through Ray's Jobs API."""

import hashlib
import logging
import os
import secrets
import shlex
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import ray
import requests
from ray.job_submission import JobDetails, JobStatus

from hcl_amr_dist.distributed.job_package import CONFIG_FILENAME, INPUT_DIRECTORY, JobPackage
from hcl_amr_dist.distributed.ray_internals.jobs import TimeoutJobSubmissionClient
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.files import UPLOAD_DIRECTORY_VARIABLE
from hcl_amr_dist.storage.paths import is_loopback_host, is_uri

logger = logging.getLogger(__name__)

_RECONNECT_TIMEOUT_SECONDS = 120
_METADATA_KEY = "hcl-amr"


class JobClient:
    """A client of the Jobs API at one address. It reads the token as Ray's own clients do."""

    def __init__(self, address: str) -> None:
        self.address = address if "://" in address else f"http://{address}"
        if (
            not self.address.startswith(("http://", "https://"))
            or redact_credentials(self.address) != self.address
        ):
            raise UserError(
                "--address is the cluster's dashboard, such as http://127.0.0.1:8265, with no password"
            )
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # These would override `address`.
            os.environ.pop(name, None)
        logging.getLogger("ray").setLevel(logging.ERROR)
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        with self._translate_api_errors():
            self._client = TimeoutJobSubmissionClient(self.address)

    def submit_job(self, arguments: Sequence[str], package: JobPackage) -> str:
        """Start `hcl-amr ARGUMENTS` in a copy of `package`, and return the job's id."""
        with self._translate_api_errors():
            cluster_version = self._client.get_json("/api/version")["ray_version"]
            if cluster_version.split(".")[:2] != ray.__version__.split(".")[:2]:
                raise UserError(
                    f"the cluster runs Ray {cluster_version}, and this machine {ray.__version__}; "
                    "they must match"
                )
            config = (
                (package.directory / CONFIG_FILENAME).read_bytes() if CONFIG_FILENAME in arguments else b""
            )
            identity = hashlib.sha256(shlex.join(arguments).encode() + config).hexdigest()[:16]
            for job in self.list_jobs():
                if (job.metadata or {})[_METADATA_KEY] == identity and not job.status.is_terminal():
                    raise UserError(f"the same job is still running; `follow` or `stop` {job.submission_id}")
            # The wait time lets a stopped job close its MLflow run.
            environment = {
                "RAY_JOB_STOP_WAIT_TIME_S": "40",
                UPLOAD_DIRECTORY_VARIABLE: INPUT_DIRECTORY,
                **self._get_tracking_environment(),
            }
            return self._client.submit_job(
                entrypoint=shlex.join(["python", "-m", "hcl_amr_dist", *arguments]),
                submission_id=f"{arguments[0]}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}",
                runtime_env={
                    "working_dir": str(package.directory),
                    "py_modules": sorted(package.python_packages) or None,  # Ray fails on an empty list.
                    "env_vars": environment,
                },
                metadata={_METADATA_KEY: identity},
            )

    def require_registry(self, uri: str, output: str | None) -> None:
        """Raise unless a job would have a store for `uri`: this machine's, the nodes' or `output`'s."""
        with self._translate_api_errors():
            if os.environ.get("MLFLOW_TRACKING_URI") or self._has_variable("MLFLOW_TRACKING_URI"):
                return
            if (
                output
                and not is_uri(output)
                and (Path(output, "mlflow.db").expanduser().exists() or not self._is_this_machine())
            ):
                return
        raise UserError(
            f"the job could not resolve {uri}: MLFLOW_TRACKING_URI is set neither here nor on the cluster"
        )

    def _has_variable(self, name: str) -> bool:
        """Test the cluster's environment with a short job, which is then deleted."""
        job_id = self._client.submit_job(entrypoint=f'test -n "${name}"')
        while not (status := self._client.get_job_status(job_id)).is_terminal():
            time.sleep(0.2)
        self._client.delete_job(job_id)
        return status is JobStatus.SUCCEEDED

    def list_jobs(self) -> list[JobDetails]:
        with self._translate_api_errors():
            jobs = [job for job in self._client.list_jobs() if _METADATA_KEY in (job.metadata or {})]
        return sorted(jobs, key=lambda job: job.start_time or 0)

    def get_job(self, job_id: str) -> JobDetails:
        with self._translate_api_errors():
            try:
                return self._client.get_job_info(job_id)
            except RuntimeError as error:
                if "404" not in str(error):
                    raise
                raise UserError(f"{self.address} has no job `{job_id}`; `list` shows those it has") from None

    def stop_job(self, job_id: str) -> JobStatus:
        self.get_job(job_id)
        with self._translate_api_errors():
            self._client.stop_job(job_id)
        while not (status := self.get_job(job_id).status).is_terminal():
            time.sleep(0.5)
        return status

    def follow_job(self, job_id: str) -> int:
        """Print a job's whole log until it ends, and return its exit status."""
        self.get_job(job_id)
        printed_length = 0
        last_response_time = time.monotonic()
        while True:  # The log's websocket fails behind many proxies and has no timeout.
            try:
                job = self.get_job(job_id)
                with self._translate_api_errors():
                    log = self._client.get_job_logs(job_id)
            except UserError as error:
                if time.monotonic() - last_response_time > _RECONNECT_TIMEOUT_SECONDS:
                    raise UserError(f"{error} The job may still run; see `follow {job_id}`.") from error
            else:
                print(log[printed_length:], end="", flush=True)
                printed_length = max(printed_length, len(log))
                last_response_time = time.monotonic()
                if job.status.is_terminal():
                    break
            time.sleep(min(0.5 + printed_length / 50_000, 30))  # Each poll fetches the whole log.
        if job.status is JobStatus.SUCCEEDED:
            return 0
        exit_code = job.driver_exit_code
        reason = "" if exit_code or job.status is JobStatus.STOPPED else f": {job.message}"
        logger.info(f"Job {job_id} {job.status.value.lower()}{reason}")
        return 128 - exit_code if exit_code and exit_code < 0 else exit_code or 1

    def _get_tracking_environment(self) -> dict[str, str]:
        """Return the variables that pass this machine's MLflow store to the job, if one is set."""
        uri = os.environ.get("MLFLOW_TRACKING_URI")
        if not uri:
            return {}
        advice = "Name a server that the nodes can reach, or unset it to use their own setting"
        if redact_credentials(uri) != uri:
            raise UserError(
                f"MLFLOW_TRACKING_URI contains credentials, which the job's record would show. {advice}"
            )
        if uri.startswith("databricks"):
            raise UserError("a Databricks tracking URI is not supported")
        parts = urlsplit(uri)
        if not parts.netloc and not parts.path.startswith("//" if parts.scheme == "sqlite" else "/"):
            raise UserError(
                f"the MLflow store {uri} would be deleted with the job's working directory. {advice}"
            )
        if (
            parts.hostname in (None, "0.0.0.0") or is_loopback_host(parts.hostname)
        ) and not self._is_this_machine():
            raise UserError(
                f"the cluster's nodes cannot reach the MLflow store {uri} on this machine. {advice}"
            )
        return {"MLFLOW_TRACKING_URI": uri}

    def _is_this_machine(self) -> bool:
        nodes = self._client.get_json("/nodes?view=summary")["data"]["summary"]
        return {node["raylet"]["nodeManagerHostname"] for node in nodes} == {socket.gethostname()}

    @contextmanager
    def _translate_api_errors(self) -> Iterator[None]:
        try:
            yield
        except ray.exceptions.AuthenticationError:
            raise UserError(
                f"{self.address} refused the token, or none was found. Put the cluster's token in "
                "RAY_AUTH_TOKEN or ~/.ray/auth_token"
            ) from None
        except ConnectionError, requests.ConnectionError, requests.Timeout:
            raise UserError(
                f"no Ray dashboard answers at {self.address}. Is the cluster up, and is that its port 8265?"
            ) from None
        except (RuntimeError, ValueError, KeyError, requests.RequestException) as error:
            raise UserError(f"the Jobs API at {self.address} failed: {str(error)[:400]}") from error


def validate_persistent_location(description: str, location: str | None) -> None:
    """Reject an output location inside the job's working directory."""
    if location and redact_credentials(location) != location:
        raise UserError(
            f"{description} contains credentials; put them in the environment of the cluster's nodes"
        )
    if not (location and (is_uri(location) or location.startswith(("/", "~", "${")))):
        raise UserError(
            f"{description} {f'`{location}` would be deleted with the job' if location else 'is needed'}; "
            "set it to a URI, or to an absolute path on a disk that all nodes share"
        )
