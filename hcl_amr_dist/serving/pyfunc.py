"""The script of a registered model. MLflow executes it on load, so no Python object is pickled."""

import traceback
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PyFuncModel
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from hcl_amr_dist import Parser
from hcl_amr_dist.integrations.pandas import parse_dataframe

_PARAMETER_NAMES = {"beam", "n_best", "column"}


class ParserModel(PythonModel):
    """Maps sentences, or a table's column of them, to the columns `status`, `penman` and `warnings`."""

    def load_context(self, context: PythonModelContext) -> None:
        self._parser = Parser.load(context.artifacts["model"])

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> Any:
        _reject_unknown_parameters()
        options = dict(params or {})
        is_single = isinstance(model_input, str) or getattr(model_input, "ndim", None) == 0
        if isinstance(model_input, dict):
            model_input = {name: np.atleast_1d(values) for name, values in model_input.items()}
        table = pd.DataFrame([str(model_input)] if is_single else model_input)
        if table.empty:
            table = pd.DataFrame({"sentence": []})
        results = parse_dataframe(self._parser, table, options.pop("column", "") or None, **options)
        results = results[[name for name in ("status", "penman", "warnings", "n_best") if name in results]]
        return results.astype(object).where(results.notna(), None)


def _reject_unknown_parameters() -> None:
    """Raise if the caller passed an unknown parameter.

    MLflow removes them before it calls the model, and has no hook, so they are read from its frame.
    """
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is PyFuncModel.predict.__code__:
            unknown_names = set(frame.f_locals.get("params") or {}) - _PARAMETER_NAMES
            if unknown_names:
                message = (
                    f"unknown parameter `{min(unknown_names)}`; the parameters are beam, n_best and column"
                )
                raise MlflowException.invalid_parameter_value(message)
            return


set_model(ParserModel())
