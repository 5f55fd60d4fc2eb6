"""The status line, in a log and on a terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

from hcl_amr_dist import progress

TERMINAL_SCRIPT = """
import logging, time
from hcl_amr_dist.progress import StatusLine

with StatusLine() as status:
    for step in range(3):
        time.sleep(0.3)
        status.show(f"[red]step {step} of s3://id:secret@bucket", step, 100)
    logging.getLogger("hcl_amr_dist").info("a message")
"""


def test_log_has_a_line_for_each_interval_with_the_remaining_time(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr(progress._get_console(), "get_time", lambda: clock[0])
    with progress.StatusLine() as status:
        for step in range(6):
            clock[0] = 4.0 * step
            status.show(f"step {step}", 50 + step, 100)
    assert capsys.readouterr().err == "step 3, 0:03:08 left\n"


def test_terminal_shows_plain_redacted_text_and_keeps_messages():
    reader, writer = pty.openpty()
    subprocess.run(
        [sys.executable, "-c", TERMINAL_SCRIPT], stderr=writer, env=os.environ | {"TERM": "xterm"}, check=True
    )
    os.close(writer)
    output = b""
    with os.fdopen(reader, "rb", buffering=0) as terminal, suppress(OSError):
        while block := terminal.read(4096):
            output += block
    assert b"[red]step 2 of s3://***@bucket, 0:0" in output
    assert b"a message\r\n" in output
