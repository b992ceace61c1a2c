"""Fixtures for every Python test: the command under test, and the public data if it is there."""

import os
from pathlib import Path

import pytest

from support.command import ROOT, Command

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime may report its use over the network

COMMAND = Path(os.environ.get("XARXA", ROOT / "build" / "xarxa")).resolve()
# The Python package is that of the checkout, with the library that lies beside the command.
os.environ.setdefault("XARXA_LIBRARY", str(COMMAND.parent / "libxarxa.so"))


@pytest.fixture(scope="session")
def xarxa(tmp_path_factory):
    """The binary in $XARXA, or else build/xarxa. It runs in a scratch folder unless given `cwd`."""
    if not COMMAND.is_file():
        pytest.exit(f"{COMMAND} does not exist; run scripts/test, or set XARXA", returncode=2)
    return Command(COMMAND, tmp_path_factory.mktemp("cwd"))


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data sets in $XARXA_TEST_DATA. Without it the test is skipped."""
    folder = os.environ.get("XARXA_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("XARXA_TEST_DATA does not name a folder of public data")
    return Path(folder).resolve()
