"""What the tests against real peers share."""

import pytest

from support import BUILD


@pytest.fixture(scope="session")
def program():
    """The path of the optimised `tare`."""
    return str(BUILD / "tare")
