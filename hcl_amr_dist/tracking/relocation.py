"""Updating an SQLite store that was moved or copied with its artifacts. MLflow stores absolute paths."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

ARTIFACT_DIRECTORY_NAME = "mlflow-artifacts"

# MLflow has no API that changes these.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def relocate_artifacts(database_path: Path) -> None:
    """Point each experiment at its artifact directory beside the database, if that is where it now is."""
    root = database_path.resolve().parent / ARTIFACT_DIRECTORY_NAME
    if not (root.is_dir() and database_path.exists()):
        return
    with closing(sqlite3.connect(database_path, timeout=60)) as connection, connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'model_versions'").fetchone():
            return
        for name, location in connection.execute(
            "SELECT name, artifact_location FROM experiments"
        ).fetchall():
            old_directory = Path(unquote(location or "").removeprefix("file://"))
            new_directory = root / name
            has_moved = old_directory.parts[-2:] == new_directory.parts[-2:] and new_directory.is_dir()
            if (
                has_moved
                and location != str(new_directory)
                and old_directory.resolve() != new_directory.resolve()
            ):
                for table, column in _PATH_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": location, "new": str(new_directory)},
                    )
