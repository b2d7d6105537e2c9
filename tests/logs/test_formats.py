import json

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import bayesval as bv


def counts(trials):
    return {name: (policy.failures, len(policy)) for name, policy in trials.policies.items()}


def test_lerobot_episodes(read):
    episodes = [{"episode_ix": i, "success": i > 0, "seed": 1000 + i} for i in range(3)]
    trials = read(json.dumps({"per_episode": episodes}, indent=2), name="eval_info.json")
    assert counts(trials) == {"eval_info": (1, 3)}
    assert trials.scenarios == 3


@pytest.mark.parametrize("failure", ["not success", "not successes", "sum_rewards < 1"])
def test_lerobot_tasks_give_one_trial_per_episode(read, failure):
    metrics = {"successes": [True, False], "sum_rewards": [1.0, 0.0], "video_paths": ["a.mp4"]}
    tasks = [{"task_group": g, "task_id": t, "metrics": metrics} for g in "ab" for t in (0, 1)]
    trials = read(json.dumps({"per_task": tasks}), failure, "act.json", group_column="task")
    assert counts(trials) == {"act": (4, 8)}
    assert trials.select().independent == 8
    assert trials.groups == ("a/0", "a/1", "b/0", "b/1")


def test_json_lines_with_nested_keys_and_steps(read):
    text = '{"gap": [3, 2.5], "info": {"hit": false}}\r\r{"gap": [1, 0, 4], "info": {"hit": false}}'
    trials = read(text, "min(gap) <= 0 or `info.hit`", "run.jsonl").select()
    assert trials.failed.tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"success": true}\n\n{"succ', "line 3: the JSON is damaged"),
        ('{"success": true}\n{}\n', "line 2: 'success' has no value"),
        ('{"success": true}\n{"success": null}\n', "line 2: 'success' has no value"),
        ('{"success": true}\n{"success": [true]}\n', "line 1: 'success' is not a list"),
        ('{"success": true}\n7\n', "line 2: a trial must be"),
        ('{"per_task": [{"metrics": {"successes": [true], "sum_rewards": []}}]}', "same episodes"),
        ('{\n"accuracy": 0.9}', "no trials"),
        ("[" * 100_000, "too deeply"),
    ],
    ids=range(8),
)
def test_damaged_json(read, text, message):
    with pytest.raises(bv.FileError, match=message):
        read(text, name="run.json")


def workbook(path, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_and_a_cover_sheet(tmp_path):
    rows = [["Trials"], [], [None, "Success", "t"], [None, True, 1.234], [], [None, "no", "2,5"]]
    path = workbook(tmp_path / "arm.XLSX", cover=[["Read me"]], data=rows)
    trials = bv.read_trials(path, failure="not success").select("arm")
    assert trials.failed.tolist() == [False, True]
    assert trials.metrics["t"].tolist() == [1.234, 2.5]

    workbook(path, data=[*rows, [None, None, 3]])
    with pytest.raises(bv.FileError, match="row 7: 'Success' has no value"):
        bv.read_trials(path, failure="not success")


def test_no_sheet_of_trials_is_passed_over_in_silence(tmp_path):
    path = workbook(tmp_path / "arm.xlsx", monday=[["ok"], [1]], tuesday=[["ok"], [0], [0]])
    with pytest.raises(bv.FileError, match=r"'monday', 'tuesday'\. Choose one with sheet="):
        bv.read_trials(path, failure="not ok")
    assert counts(bv.read_trials(path, failure="not ok", sheet="tuesday")) == {"arm": (2, 2)}


def test_a_file_that_is_no_workbook(read):
    with pytest.raises(bv.FileError, match="not a sound xlsx"):
        read("success\n1\n", name="arm.xlsx")


def test_a_data_frame_is_read_and_left_alone():
    frame = pd.DataFrame(
        {"Policy": ["a", "a", "b"], "ok": pd.array([True, False, True], "boolean"), "t": [1, 2, 3]}
    ).set_index("Policy")
    before = frame.copy()
    assert counts(bv.read_trials(frame, failure="not ok")) == {"a": (1, 2), "b": (0, 1)}
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(bv.FileError, match="row 11: 'x' has no value"):
        bv.read_trials(pd.DataFrame({"x": [1, np.nan]}, [10, 11]), failure="x < 0")


def test_policy_names_ignore_case_and_spaces_but_not_digits(read):
    text = "agent,success\nÉlan,1\n e\u0301lan ,0\nÉLAN.,1\n1.1,1\n1.10,0\nNA,1\n"
    expected = {"Élan": (1, 3), "1.1": (0, 1), "1.10": (1, 1), "NA": (0, 1)}
    assert counts(read(text, policy_column="agent")) == expected
    with pytest.raises(bv.FileError, match="line 8: 'agent' is empty"):
        read(text + ",1\n", policy_column="agent")


def test_one_outcome_column_per_policy_is_paired_by_row(read):
    trials = read("pose,old,new\n1,yes,yes\n2,no,yes\n", outcome_columns=["old", "new"])
    assert counts(trials) == {"old": (1, 2), "new": (0, 2)}
    assert trials.select("old").scenario.tolist() == trials.select("new").scenario.tolist()
    with pytest.raises(bv.InputError, match="exactly one name"):
        read("old,new\n1,1\n", "not old", outcome_columns=["old", "new"])


def test_text_outcomes_and_a_misspelt_word(read):
    text = "outcome,n\nCollision,1\ngoal,2\nNone,3\n"
    assert read(text, "outcome == 'collision' or outcome == 'timeout'").select().failures == 1
    for rule in "outcome == 'crash'", "outcome == 'colision' or outcome == 'none'":
        with pytest.raises(bv.ExpressionError, match="No trial has"):
            read(text, rule)


@pytest.fixture
def files(tmp_path):
    def files(*names):
        for number, name in enumerate(names, 1):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text("policy,ok\n" + "Mlp,1\n" * number)
        return [tmp_path / name for name in names]

    return files


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a2c.monitor.csv", "ppo.csv"], {"a2c": 1, "ppo": 2}),
        (["ppo.day1.csv", "ppo.day2.csv"], {"ppo": 3}),
        (["act/log.csv", "dp/log.csv"], {"act": 1, "dp": 2}),
        (["v1/ppo.csv", "v2/ppo.csv", "dqn.csv"], {"v1/ppo": 1, "v2/ppo": 2, "dqn": 3}),
    ],
)
def test_policies_are_named_by_their_files(files, names, expected):
    trials = bv.read_trials(files(*names), failure="not ok")
    assert {name: len(policy) for name, policy in trials.policies.items()} == expected
    assert bool(trials.findings) == (len(expected) < len(names))


def test_files_are_not_pooled_or_counted_twice_by_accident(files):
    paths = files("lr0.1.csv", "lr0.3.csv")
    with pytest.raises(bv.InputError, match="would be pooled"):
        bv.read_trials(paths)
    with pytest.raises(bv.InputError, match="count twice"):
        bv.read_trials([paths[0], paths[0]])
    assert list(bv.read_trials({"slow": paths[0], "fast": paths[1:]}).policies) == ["slow", "fast"]
    with pytest.raises(bv.InputError, match="named twice"):
        bv.read_trials({"all": pd.DataFrame({"policy": ["a", "b"]})})


def test_scenarios_and_metrics_match_across_files(tmp_path):
    (tmp_path / "a.csv").write_text("scenario,ok,time\n007,1,2\n8,1,2\n")
    (tmp_path / "b.jsonl").write_text(
        '{"Scenario": 8.0, "OK": 1, "Time": 3}\n{"Scenario": "7", "OK": 1}'
    )
    a, b = bv.read_trials(sorted(tmp_path.iterdir()), failure="not ok").policies.values()
    assert a.scenario.tolist() == b.scenario.tolist()[::-1]
    assert list(a.metrics) == list(b.metrics) == ["ok", "time"]


@pytest.mark.parametrize("source", [[], 7, {"ok": [1, 0]}, "no/such.csv", "."])
def test_unusable_sources(source):
    with pytest.raises(bv.BayesvalError):
        bv.read_trials(source)
