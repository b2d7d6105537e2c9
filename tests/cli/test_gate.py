import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import LocalCluster
from scipy import stats

import bayesval as bv


@pytest.mark.parametrize(
    ("terms", "status", "verdicts"),
    [
        ([], 0, [None, None]),
        (["--require", 0.3], 0, ["pass", "pass"]),
        (["--require", 0.2], 3, ["pass", "inconclusive"]),
        (["--require", 0.01], 1, ["inconclusive", "fail"]),
        (["--require", 0.3, "--prob", 0.999], 3, ["pass", "inconclusive"]),
    ],
)
def test_exit_status(bayesval, logs, terms, status, verdicts):
    done = bayesval("trials", *logs, "--failure", "r < 0", "--json", *terms)
    assert done.exit_code == status
    assert [one["verdict"] for one in json.loads(done.stdout)["policies"].values()] == verdicts


def test_json_holds_the_exact_posterior_and_writes_nothing(bayesval, logs):
    done = bayesval("trials", *logs, "--failure", "r < 0", "--json")
    old = json.loads(done.stdout)["policies"]["old"]
    assert old["estimate"] == pytest.approx(21 / 102)
    assert old["interval"] == pytest.approx(stats.beta(21, 81).interval(0.95))
    assert (old["failures"], old["calls"]) == (20, 100)
    assert old["prob_safest"] < 0.001
    assert old["metrics"]["r"]["mean"]["estimate"] == pytest.approx(7)
    assert old["metrics"]["r"]["cvar"]["estimate"] == pytest.approx(-5)
    assert not Path("bayesval-out").exists()


def test_the_bad_tail_follows_the_rule(bayesval, logs):
    done = bayesval("trials", *logs, "--failure", "r > 0", "--json")
    policies = json.loads(done.stdout)["policies"].values()
    assert [one["metrics"]["r"]["tail"] for one in policies] == ["upper", "upper"]


def test_a_policy_with_one_trial_still_gets_a_verdict(bayesval, logs):
    Path("once.csv").write_text("r\n4\n")
    done = bayesval("trials", *logs, "once.csv", "--failure", "r < 0", "--json", "--require", 0.5)
    assert json.loads(done.stdout)["policies"]["once"]["verdict"] == "inconclusive"


def test_the_first_screen_keeps_to_warnings_that_weaken_the_verdict(bayesval, logs):
    bayesval("trials", *logs, "--failure", "r < 0")
    first_screen, rest = Path("bayesval-out/report.html").read_text().split("</header>")
    assert "No failure found" in first_screen
    assert "The supporting analyses have" in first_screen
    assert "Warning (evaluation of new" not in first_screen
    assert "Warning (evaluation of new" in rest


def test_ones_and_zeros_have_no_tail_to_show(bayesval):
    Path("log.csv").write_text("ok\n1\n1\n0\n")
    done = bayesval("trials", "log.csv", "--failure", "not ok", "--json")
    assert json.loads(done.stdout)["policies"]["log"]["metrics"] == {}


def test_the_report_is_rebuilt_with_its_requirement_and_can_gate(bayesval, logs):
    first = bayesval("trials", *logs, "--failure", "r < 0", "--require", 0.05, "--out", "out")
    assert "20 of 100 failed" in first.stdout
    again = bayesval("report", "out", "--out", "again")
    assert (first.exit_code, again.exit_code) == (1, 0)
    assert Path("again/report.html").read_text().count("<figure>") == 3
    assert "1 of 2 policies meets the requirement" in Path("again/report.html").read_text()

    assert bayesval("report", "out/comparison.nc", "--require", 0.2).exit_code == 3
    no_risk = bayesval("report", "out/evaluation-new.nc", "--require", 0.2)
    assert no_risk.exit_code == 2


def test_a_study_runs_within_its_budget_and_its_prints_stay_out_of_the_json(bayesval, study):
    done = bayesval("run", study("metrics = ['clearance']\nlimit = 0.02"), "--json")
    answer = json.loads(done.stdout)
    assert done.exit_code == 0
    assert "chatter" in done.stderr
    assert answer["calls"] == 20_000
    assert answer["safest"] == "high"
    for name, height, verdict in ("high", 2.5, "pass"), ("low", 1.5, "fail"):
        one, exact = answer["policies"][name], stats.norm.sf(height)
        assert abs(one["estimate"] - exact) < 4 * (exact / one["calls"]) ** 0.5
        assert one["verdict"] == verdict
    stored = bv.load("bayesval-out/comparison.nc").risks["low"]
    assert stored.estimate == answer["policies"]["low"]["estimate"]


def test_a_study_can_set_the_gate_and_an_import_is_no_setting(bayesval, study):
    more = "from scipy.optimize import minimize\npolicies = {'low': 1.5}\nrequire = 0.01"
    done = bayesval("run", study(more), "--budget", 500)
    assert done.exit_code == 1
    assert "of 500 failed" in done.stdout


@pytest.mark.parametrize(("written", "meant"), [("requre", "require"), ("seed", "random_seed")])
def test_a_misspelt_setting_is_pointed_out(bayesval, study, written, meant):
    done = bayesval("run", study(f"{written} = 1\nbudget = 0"))
    assert f"`{written}` is not a setting. Did you mean `{meant}`?" in done.stderr


def test_the_report_says_what_was_validated(bayesval, study):
    Path("airframe.py").write_text("HEIGHT = 2.25\n")
    more = """
from airframe import HEIGHT
hover = lambda phi, policy: fly(phi, policy["height"])
problem = bv.Problem(weather, hover, failure="clearance <= 0", on_error="failure")
policies = {"remote": {"height": HEIGHT, "token": "hunter2"}}
"""
    bayesval("run", study(more), "--budget", 50)
    page = Path("bayesval-out/report.html").read_text()
    assert "remote: height=2.25" in page
    assert "hunter2" not in page
    assert "is counted as a failure" in page
    for file in "study.py", "airframe.py":
        assert hashlib.sha256(Path(file).read_bytes()).hexdigest() in page
    assert page.count("SHA-256") == 2


def test_a_lone_policy_has_one_risk(bayesval, study):
    more = "policies = {'low': 1.5}\nobjectives = {'clearance': 'max', 'p_fail': 'min'}"
    bayesval("run", study(more), "--budget", 1000)
    risk, front = (bv.load(f"bayesval-out/{name}.nc") for name in ("risk", "pareto"))
    assert front.value("low", "p_fail").estimate == pytest.approx(risk.estimate)


def test_a_late_mistake_keeps_finished_results_and_no_older_verdict(bayesval, study, logs):
    bayesval("trials", *logs, "--failure", "r < 0")
    done = bayesval("run", study("metrics = ['clearanse']"))
    assert done.exit_code == 2
    assert "clearance" in done.stderr
    assert set(bv.load("bayesval-out/comparison.nc").risks) == {"high", "low"}
    assert not Path("bayesval-out/report.html").exists()


def test_an_interrupted_study_resumes_and_then_drops_its_journal(bayesval, study):
    single = "policies = {'low': 1.5}\n"
    assert "chatter" in bayesval("run", study(single + "metrics = ['slip']\nbudget = 1250")).stderr
    resumed = bayesval("run", study(single + "budget = 1000"))
    assert "of 1,000 failed" in resumed.stdout
    assert "chatter" not in resumed.stderr
    assert not Path("bayesval-out/rollouts.journal").exists()


def test_a_huge_run_keeps_no_journal_unasked(bayesval, study):
    done = bayesval("run", study("metrics = ['slip']"), "--budget", 1_000_001)
    assert done.exit_code == 2
    assert [path.name for path in Path("bayesval-out").iterdir()] == ["comparison.nc"]


def test_a_typed_study_gives_the_same_answer_on_workers(bayesval, study):
    more = "type Height = float\nfly.__annotations__['policy'] = Height\nbudget = 500"
    arguments = "run", study(more), "--json"
    alone, shared = bayesval(*arguments), bayesval(*arguments, "--workers", 2)
    assert shared.exit_code == 0, shared.stderr
    assert json.loads(shared.stdout) == json.loads(alone.stdout)


def test_a_dask_scheduler_gives_the_same_answer(bayesval, study, tmp_path):
    arguments = "run", study("policies = {'low': 1.5}\nbudget = 500"), "--json"
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    ) as cluster:
        there = bayesval(*arguments, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert json.loads(there.stdout) == json.loads(bayesval(*arguments).stdout)


@pytest.mark.parametrize(
    ("more", "options", "words"),
    [
        ("1 / 0", [], "study.py, line 15: ZeroDivisionError"),
        ("def (", [], "SyntaxError"),
        ("raise SystemExit(0)", [], "SystemExit"),
        ("del problem", [], "must set `problem"),
        ("del policies", [], "must set `policies`"),
        ("policies = [1, 2]", [], "`policies` must map"),
        ("policies = {'a': 'text'}", [], "(study.py, line 9)"),
        ("focus = 'hihg'", [], "Did you mean 'high'"),
        ("within = {'gust': (0, 1)}", [], "`minimize`"),
        ("metrics = ['clearance']", ["--budget", 10], "share"),
        ("", ["--require", 5], "between 0 and 1"),
        ("", ["--out", "study.py/out"], "Cannot write"),
    ],
)
def test_a_mistake_gets_one_message(bayesval, study, more, options, words):
    done = bayesval("run", study(more), "--json", *options)
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr
    assert "bayesval/cli.py" not in done.stderr


def test_a_simulator_that_exits_is_no_pass(bayesval, study):
    more = "import sys\nproblem = bv.Problem(weather, lambda phi, policy: sys.exit(0), failure='x')"
    assert bayesval("run", study(more), "--require", 0.5).exit_code in (2, 4)


def test_an_interruption_is_no_pass(bayesval, study):
    more = """
def interrupted(phi, policy):
    raise KeyboardInterrupt
problem = bv.Problem(weather, interrupted, failure="x")
"""
    done = bayesval("run", study(more), "--require", 0.5)
    assert (done.exit_code, done.stdout) == (130, "")
    assert "The same command resumes" in done.stderr


def test_a_fault_of_ours_is_a_crash(bayesval, logs, monkeypatch):
    monkeypatch.setattr("bayesval.handover.assess", None)
    done = bayesval("trials", *logs, "--failure", "r < 0", "--json")
    assert (done.exit_code, done.stdout) == (4, "")


def test_names_cannot_steer_the_terminal(bayesval):
    Path("log.csv").write_text("policy,ok\n[red]\x1b[2J,1\nb,0\n")
    done = bayesval("trials", "log.csv", "--failure", "not ok")
    assert "[red]\\x1b[2J" in done.stdout
    assert "\x1b" not in done.output


def test_plan(bayesval):
    assert json.loads(bayesval("plan", "--limit", 0.01, "--json").stdout)["rollouts"] == 298
    assert "298" in bayesval("plan", "--limit", 0.01).stdout
    assert "--precision" in bayesval("plan", "--p", 0.01).stderr


def test_the_real_command_keeps_json_clean_and_logs_light(logs):
    script = (
        "import atexit, os, sys; from bayesval.cli import main;"
        "heavy = lambda: sorted({'pymc', 'matplotlib'} & sys.modules.keys());"
        "atexit.register(lambda: os.write(1, f'imported {heavy()}'.encode())); main()"
    )
    arguments = "trials", *logs, "--failure", "r < 0", "--json", "--require", "0.01"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert set(json.loads(done.stdout)["policies"]) == {"new", "old"}
    assert done.stderr == "imported []"
