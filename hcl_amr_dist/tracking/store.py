"""Selection of the MLflow tracking store, translation of its errors, and retries."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mlflow import MlflowClient
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.model_names import RegistryUri
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.relocation import ARTIFACT_DIRECTORY_NAME, relocate_artifacts

logger = logging.getLogger(__name__)

DEFAULT_OUTPUT_DIRECTORY = "runs"
DATABASE_FILENAME = "mlflow.db"
RETRY_TIMEOUT_SECONDS = 300
RETRY_INTERVAL_SECONDS = 10
_SQLITE_PREFIX = "sqlite:///"
_MAX_ERROR_LENGTH = 400


class StoreError(UserError):
    """The tracking store rejected a request or is unreachable."""


@dataclass(frozen=True)
class TrackingStore:
    """`artifact_root` holds the artifacts of new experiments. With None, the server chooses the location."""

    uri: str
    artifact_root: StoragePath | None = None

    @classmethod
    def from_output_directory(cls, output_directory: StoragePath) -> Self:
        """Return the store to log to: `MLFLOW_TRACKING_URI`, or else SQLite in `output_directory`."""
        artifact_root = output_directory / ARTIFACT_DIRECTORY_NAME
        uri = os.environ.get("MLFLOW_TRACKING_URI")
        if uri:
            if uri.startswith("databricks"):
                raise UserError(
                    "a Databricks tracking URI is not supported: its experiment names are workspace paths"
                )
            if uri.startswith("http"):
                return cls(uri)
            if uri.startswith(_SQLITE_PREFIX):
                database_path = StoragePath.from_location(uri.removeprefix(_SQLITE_PREFIX))
                database_path.require_persistent_path("the store in MLFLOW_TRACKING_URI")
            if not output_directory.local_path and "?" in output_directory.uri:
                raise UserError(
                    f"MLflow cannot store artifacts under {output_directory}; "
                    "move the URI's query parameters to environment variables"
                )
            return cls(uri, artifact_root)
        if not output_directory.local_path:
            raise UserError(
                f"an SQLite store needs a local `output`, but it is {output_directory}; "
                "set MLFLOW_TRACKING_URI to an MLflow server"
            )
        return cls(f"{_SQLITE_PREFIX}{output_directory.local_path / DATABASE_FILENAME}", artifact_root)

    @classmethod
    def from_environment(cls, database_path: str | None = None) -> Self:
        """Return an existing store: `database_path`, `MLFLOW_TRACKING_URI` or runs/mlflow.db."""
        store = cls(f"{_SQLITE_PREFIX}{database_path}" if database_path else _get_default_uri())
        if store.database_path and not store.database_path.exists():
            raise UserError(
                f"there is no MLflow store at {store.database_path}; "
                f"set MLFLOW_TRACKING_URI to a server or to sqlite:///OUTPUT/{DATABASE_FILENAME}"
            )
        return store

    @classmethod
    def from_model_uri(cls, uri: str) -> Self:
        return cls.from_environment(RegistryUri.parse(uri).store)

    @property
    def database_path(self) -> Path | None:
        is_sqlite = self.uri.startswith(_SQLITE_PREFIX)
        return Path(self.uri.removeprefix(_SQLITE_PREFIX).partition("?")[0]) if is_sqlite else None

    def format_model_uri(self, name: str, version_number: object) -> str:
        """Return a version's URI, which names this store unless lookups use it by default."""
        return self.qualify_model_uri(RegistryUri(name, version=str(version_number)))

    def qualify_model_uri(self, uri: RegistryUri) -> str:
        is_default = self.uri == _get_default_uri() or not self.database_path
        return str(uri if is_default else replace(uri, store=str(self.database_path)))

    def __str__(self) -> str:
        return redact_credentials(self.uri)

    @contextmanager
    def open_client(self) -> Iterator[MlflowClient]:
        """Yield a client. Any exception in the block, except a `UserError`, becomes a `StoreError`."""
        try:
            if self.database_path:
                relocate_artifacts(self.database_path)
            yield MlflowClient(self.uri, self.uri)
        except UserError:
            raise
        except Exception as error:  # MLflow does not wrap the errors of its database and storage clients.
            details = " ".join(str(error).split())[:_MAX_ERROR_LENGTH]
            raise StoreError(redact_credentials(f"MLflow at {self}: {details}")) from error


def _get_default_uri() -> str:
    default_path = Path(DEFAULT_OUTPUT_DIRECTORY).resolve() / DATABASE_FILENAME
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE_PREFIX}{default_path}"


def retry_store_operation[T](
    operation: Callable[[], T], failure_message: str, timeout_seconds: float = RETRY_TIMEOUT_SECONDS
) -> T:
    """Retry `operation` on `StoreError`. After `timeout_seconds`, raise `failure_message` as a UserError."""
    retrying = Retrying(
        retry=retry_if_exception_type(StoreError),
        stop=stop_after_delay(timeout_seconds),
        wait=wait_fixed(RETRY_INTERVAL_SECONDS),
        before_sleep=_log_retry,
        reraise=True,
    )
    try:
        return retrying(operation)
    except StoreError as error:
        raise UserError(f"{failure_message}. {error}") from error


def _log_retry(retry_state: RetryCallState) -> None:
    assert retry_state.outcome
    logger.warning("Waiting to register the model. %s", retry_state.outcome.exception())
