"""Choices that both configs and the command line have. This module loads without pydantic."""

from typing import Literal

Convention = Literal["default", "amr-evaluation"]
