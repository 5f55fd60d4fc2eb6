"""The code of a registered model. MLflow runs this file when it loads one, so nothing is pickled."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from hcl_amr_dist import Parser


class ParserModel(PythonModel):
    """A column of sentences in; columns `status` and `penman` out."""

    def load_context(self, context: PythonModelContext) -> None:
        self._parser = Parser.load(context.artifacts["model"])

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None
    ) -> pd.DataFrame:
        results = self._parser.parse(
            model_input.iloc[:, 0].fillna("").tolist(), int((params or {}).get("beam", 5))
        )
        rows = [(result.status, result.penman) for result in results]
        return pd.DataFrame(rows, model_input.index, ["status", "penman"], dtype=object)


set_model(ParserModel())
