"""Real programs as simulators."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest

import bayesval as bv


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def program(source, *arguments):
        prelude = "import json, os, sys\nrequest = json.load(sys.stdin)\n"
        (tmp_path / "my program.py").write_text(prelude + source)
        return bv.command([sys.executable, "-S", "my program.py", *arguments])

    return program


@dataclass
class Policy:
    gain: float


def test_json_in_and_out_in_a_fresh_directory_without_a_shell(roll, program):
    simulator = program(
        "files = len(os.listdir())\n"
        "open('left over', 'w')\n"
        "x = request['policy']['gain'] * request['phi']['u']\n"
        "print(json.dumps({'x': [x, 0], 'seed': request['seed'], 'files': files,"
        " 'literal': sys.argv[1] == '$HOME *'}))",
        "$HOME *",
    )
    metrics = roll(simulator, [1, 2], Policy(gain=3)).metrics
    assert metrics["x"].values.tolist() == [[3, 0], [6, 0]]
    assert metrics["files"].tolist() == [0, 0]
    assert metrics["literal"].all()
    assert metrics["seed"][0] != metrics["seed"][1]
    assert roll(simulator, [1], Policy(gain=4)).metrics["seed"][0] == metrics["seed"][0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sys.exit('x' * 9999 + 'no licence')", r"(?s)'u': 1\.0.*exit status 1.*xno licence"),
        ("print('Starting up')", "printed 'Starting up', which is not one JSON object"),
        ("print([1, 2])", "must return a mapping"),
    ],
)
def test_a_program_that_goes_wrong(roll, program, source, message):
    with pytest.raises(bv.SimulatorError, match=message) as caught:
        roll(program(source), [1])
    assert len(str(caught.value)) < 2500


def test_null_is_nan(roll, program):
    metrics = roll(program("print(json.dumps({'x': None, 'y': [1, None]}))"), [1]).metrics
    assert np.isnan([metrics["x"][0], metrics["y"].values[0, 1]]).all()


def test_a_timeout_ends_the_whole_process_group(roll, program, tmp_path, assert_ends):
    simulator = program(
        "import subprocess\n"
        "child = subprocess.Popen(['sleep', '1000'])\n"
        "with open(request['policy'], 'w') as file:\n"
        "    print(os.getpid(), child.pid, os.getcwd(), file=file)\n"
        "child.wait()"
    )
    with pytest.raises(bv.SimulatorError, match="timeout"):
        roll(simulator, [1], tmp_path / "started", timeout=2)
    *pids, directory = (tmp_path / "started").read_text().split(maxsplit=2)
    for pid in pids:
        assert_ends(int(pid))
    assert not (tmp_path / directory.strip()).exists()


def test_an_edited_program_is_not_replayed(roll, program):
    assert roll(program("print('{\"x\": 1}')"), [0], journal="j").metrics["x"] == [1]
    with pytest.warns(UserWarning, match="starts afresh"):
        assert roll(program("print('{\"x\": 2}')"), [0], journal="j").metrics["x"] == [2]


def test_bad_arguments(roll, program):
    with pytest.raises(bv.InputError, match="takes a list"):
        bv.command("python rover.py")
    with pytest.raises(bv.InputError, match="not found"):
        bv.command(["./no-such-rover"])
    with pytest.raises(bv.InputError, match="as JSON"):
        roll(program(""), [0], lambda x: x, on_error="failure")
