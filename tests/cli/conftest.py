import pytest
from typer.testing import CliRunner

from bayesval.cli import app

STUDY = """\
import pymc as pm
import bayesval as bv

with pm.Model() as weather:
    pm.Normal("gust")

def fly(phi, policy):
    print("chatter")
    return {"clearance": policy - phi["gust"]}

problem = bv.Problem(weather, fly, failure="clearance <= 0", vectorized=True)
policies = {"high": 2.5, "low": 1.5}
method = "monte_carlo"
budget = 20_000
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bayesval():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def study(tmp_path):
    """Writes a study whose risks are Q(2.5) = 0.0062 and Q(1.5) = 0.067, with more lines."""

    def write(more=""):
        (tmp_path / "study.py").write_text(STUDY + more)
        return "study.py"

    return write


@pytest.fixture
def logs(tmp_path):
    """Two policies, with 0 and 20 failures in 100 trials."""
    for name, failures in ("new", 0), ("old", 20):
        returns = [-5] * failures + [10] * (100 - failures)
        (tmp_path / f"{name}.eval.csv").write_text("\n".join(["r", *map(str, returns)]) + "\n")
    return "new.eval.csv", "old.eval.csv"
