import pytest

import bayesval as bv


@pytest.fixture
def read(tmp_path):
    """Write a log, and read it back."""

    def read(text, failure="not success", name="robot.csv", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return bv.read_trials(path, failure=failure, **options)

    return read
