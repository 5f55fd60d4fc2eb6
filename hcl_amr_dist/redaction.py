"""Masking the credentials in URIs, so that no message or record shows them."""

import re


def redact_credentials(text: str) -> str:
    """Mask the credentials of every URI in `text`.

    >>> redact_credentials("postgresql://ann:hunter2@db/mlflow https://token@host/a@b?password=hunter2&ssl=1")
    'postgresql://***@db/mlflow https://***@host/a@b?password=***&ssl=1'
    >>> redact_credentials("abfss://container@account.example/runs hdfs://ann:hunter2@host/runs")
    'abfss://container@account.example/runs hdfs://***@host/runs'
    """
    text = re.sub(r"://[^/\s:@]*:(?!\d+/)\S*?@(?=[^@/\s]*(?:/|\s|$))", "://***@", text)
    # In these schemes a name without a password is a container or a user, not a token.
    text = re.sub(r"(?<!abfs)(?<!abfss)(?<!wasbs)(?<!hdfs)://[^/\s]*@(?=[^@/\s]*(?:/|\s|$))", "://***@", text)
    return re.sub(r"(?i)([?&]\w*(?:password|secret|token|key)\w*=)[^&\s]*", r"\1***", text)
