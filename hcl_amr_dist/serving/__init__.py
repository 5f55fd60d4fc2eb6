"""The MLflow pyfunc model."""
