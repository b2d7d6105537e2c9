import pandas as pd
import pytest

import bayesval as bv


@pytest.fixture(scope="session")
def logged():
    """Trials from {policy: {column: values}}."""

    def read(columns_by_policy, **options):
        parts = [pd.DataFrame(c).assign(policy=name) for name, c in columns_by_policy.items()]
        return bv.read_trials(pd.concat(parts), policy_column="policy", **options)

    return read
