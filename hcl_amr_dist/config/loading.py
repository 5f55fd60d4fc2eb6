"""Loading and validating settings from YAML files and `KEY=VALUE` overrides."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.files import (
    CORPORA_VARIABLE,
    get_corpora_directory,
    is_valid_text,
    read_lines,
    resolve_sample_path,
)

_MAX_EXTENDS_DEPTH = 16


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_settings(path: str, overrides: Sequence[str] = (), keep_unset: bool = False) -> dict[str, Any]:
    """Merge a file over the file that it `extends`, apply `overrides`, and expand `${VARIABLES}`."""
    settings = _read_with_base(resolve_sample_path(path), _MAX_EXTENDS_DEPTH)
    for override in overrides:
        key, separator, value = override.partition("=")
        if not separator:
            raise UserError(f"`{override}` is not of the form KEY=VALUE")
        is_yaml = value.startswith(("[", "{", '"', "'")) or value == "null"
        set_dotted_key(settings, key, _load_yaml(value, key) if is_yaml else value)
    return dict(
        _expand_variables(
            {key: value for key, value in settings.items() if value is not None}, path, keep_unset
        )
    )


def set_dotted_key(settings: dict[str, Any], dotted_key: str, value: Any) -> None:
    *sections, leaf_key = dotted_key.split(".")
    for key in sections:
        existing = settings.get(key)
        if not isinstance(existing, dict):
            settings[key] = {"test": existing} if key == "test" and existing else {}
        settings = settings[key]
    settings[leaf_key] = value


def validate_settings[SectionType: ConfigSection](
    section_type: type[SectionType], settings: dict[str, Any], origin: str
) -> SectionType:
    try:
        return section_type.model_validate(settings)
    except ValidationError as error:
        causes = (_describe_error(cause, section_type) for cause in error.errors())
        raise InputFileError(origin, None, redact_credentials("; ".join(causes))) from None


def iterate_keys(section_type: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in section_type.model_fields.items():
        yield prefix + name
        if field.annotation in ConfigSection.__subclasses__():
            yield from iterate_keys(field.annotation, f"{prefix}{name}.")


def describe_unknown_key(key: str, section_type: type[BaseModel]) -> str:
    known_keys = list(iterate_keys(section_type))
    keys_with_same_leaf = [name for name in known_keys if name.endswith(f".{key.rpartition('.')[2]}")]
    suggestions = keys_with_same_leaf or difflib.get_close_matches(key, known_keys, n=1, cutoff=0)
    return f"unknown key `{key}`; did you mean `{suggestions[0]}`?"


def _read_with_base(path: str, remaining_depth: int) -> dict[str, Any]:
    lines = list(read_lines(path))
    for line_number, line in enumerate(lines, 1):
        if not is_valid_text(line):
            raise InputFileError(path, line_number, "not UTF-8 text; save the file as UTF-8")
    file_settings = _load_yaml(
        "\n".join(lines).replace("\xa0", " "), path
    )  # Text copied from a web page has no-break spaces.
    if not isinstance(file_settings, dict):
        raise InputFileError(path, None, "expected settings such as `name: my-parser`")
    base_path = file_settings.pop("extends", None)
    if base_path is None:
        return file_settings
    if not remaining_depth:
        raise InputFileError(path, None, "`extends` forms a cycle")
    settings = _read_with_base(
        str(Path(path).parent / resolve_sample_path(_expand_variables(str(base_path), path))),
        remaining_depth - 1,
    )
    for key, value in file_settings.items():
        are_sections = isinstance(value, dict) and isinstance(settings.get(key), dict)
        settings[key] = settings[key] | value if are_sections else value
    return settings


class _StrictLoader(yaml.SafeLoader):
    """Rejects a duplicate key, of which YAML would silently keep the last.

    Scalars stay strings for pydantic to convert, since YAML reads `3e-5` as a string, `010` as 8 and `1.10`
    as 1.1.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(("null", "merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _load_yaml(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputFileError(origin, line, f"not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputFileError(origin, None, f"not valid YAML: {error}") from None


def _expand_variables(value: Any, path: str, keep_unset: bool = False) -> Any:
    def substitute_variable(match: re.Match[str]) -> str:
        if match[1] == CORPORA_VARIABLE and (not keep_unset or get_corpora_directory().exists()):
            return str(get_corpora_directory())
        if match[1] not in os.environ and not keep_unset:
            raise InputFileError(
                path, None, f"it needs the environment variable {match[1]}, which is not set"
            )
        return os.environ.get(match[1], match[0])

    if isinstance(value, dict):
        return {
            _expand_variables(key, path, keep_unset): _expand_variables(item, path, keep_unset)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_expand_variables(item, path, keep_unset) for item in value]
    return re.sub(r"\$\{(\w+)\}", substitute_variable, value) if isinstance(value, str) else value


def _describe_error(error: Mapping[str, Any], section_type: type[BaseModel]) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "extra_forbidden":
        return describe_unknown_key(key, section_type)
    if error["type"] == "string_pattern_mismatch":
        return f"{key}: a name may contain letters, digits, `.`, `_` and `-` (got {error['input']!r})"
    if error["type"] == "model_type":
        return f"{key}: expected keys and values under it (got {error['input']!r})"
    return f"{key}: {error['msg'].removeprefix('Value error, ')} (got {error['input']!r})"
