"""Formatting a run's scores."""


def mark_bound(text: str, is_lower_bound: bool) -> str:
    return f"≥ {text}" if is_lower_bound and text else text


def format_smatch(smatch: float | None, is_lower_bound: bool = False) -> str:
    """Return `smatch`, from 0 to 1, as a percentage.

    >>> format_smatch(0.7124), format_smatch(0.7124, is_lower_bound=True), format_smatch(None)
    ('71.2', '≥ 71.2', '')
    """
    return "" if smatch is None else mark_bound(f"{100 * smatch:.1f}", is_lower_bound)
