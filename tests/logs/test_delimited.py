import pytest

from bayesval import FileError, InputError
from bayesval.rollouts.logs import sources

CLEAN = "success,reward\ntrue,1234.5\nfalse,-0.25\ntrue,3\n"
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "success;reward\nWAHR;1.234,5\nFALSCH;-0,25\nWAHR;3\n",
    "quoted decimal commas": 'success,reward\n1,"1234,5"\n0,"-0,25"\n1,3\n',
    "thousands": 'success,reward\n1,"1,234.5"\n0,−0.25\n1,3\n',
    "case and spaces": " Success , REWARD\n True ,1234.5 \nFALSE\u00a0, -0.25\n true,3\n",
    "empty rows": "\nsuccess,reward\n\ntrue,1234.5\n,\nfalse,-0.25\n  \ntrue,3\n\n\n",
    "title": 'Success of "Ada,\nExported,2026\n,\n' + CLEAN,
    "title that names a column": "Success,,\n" + "success,reward,x\n1,1234.5,\n0,-0.25,\n1,3,\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": "success,reward\ntrue,1234.5,\nfalse,-0.25,\ntrue,3,\n",
    "index column": ",success,reward\n0,true,1234.5\n1,false,-0.25\n2,true,3\n",
    "note on two lines": 'success,reward,note\n1,1234.5,"slid,\nthen held"\n0,-0.25,\n1,3,\n',
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize("failure", ["not success", "reward < 0"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text, failure):
    trials = read(text, failure).select("robot")
    assert trials.failed.tolist() == [False, True, False]
    rewards = {name.lower(): values.tolist() for name, values in trials.metrics.items()}["reward"]
    assert rewards == [1234.5, -0.25, 3]


def test_the_header_is_found_without_a_rule(read):
    trials = read("Bench test\n\na;b;c\n1,5;2;3\n", failure=None).select()
    assert {name: values[0] for name, values in trials.metrics.items()} == {
        "a": 1.5,
        "b": 2,
        "c": 3,
    }


def test_flags_as_text(read):
    text = "Success\nFalse\nTRUE\nyes\n0\nFail\n"
    assert str(read(text, "not Success").select()) == "3 of 5 failed"
    with pytest.raises(FileError, match=r"robot\.csv, line 7: 'Success' holds 'maybe'"):
        read(text + "maybe\n", "not Success")


def test_outcome_words_under_a_name_that_inverts_them_are_refused(read):
    text = "failure\nFail\nOK\nOK\n"
    with pytest.raises(FileError, match="could mean true or false"):
        read(text, "failure")
    assert read(text, "failure == 'fail'").select().failures == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("result\nfail\nsuccess\nfail\n", "no column 'success'"),
        ("id,result\n1,fail\n2,success\n3,success\n", "no column 'success'"),
        ("1,success\n2,fail\n", "no header"),
    ],
)
def test_the_word_success_in_a_trial_is_not_taken_for_the_header(read, text, message):
    with pytest.raises(FileError, match=message):
        read(text)
    assert str(read("Title\nid,success\n1,success\n2,fail\n").select()) == "1 of 2 failed"


MONITOR = '#{"t_start": 1.5, "env_id": "Lander"}\n'


def test_a_monitor_file_is_read_whole(read):
    trials = read(MONITOR + "r,l,t\r\n-5.0,10,0.1\r\n7.5,20,0.3\r\n", "r < 0", "ppo.monitor.csv")
    assert trials.select("ppo").metrics["r"].tolist() == [-5, 7.5]


MANY = "1.5,10,0.1\n" * 300
DAMAGED = {
    "fused header": ("r,l,t-5.0,10,0.1\n1,2,3\n", "line 2: the header has 5 cells"),
    "fused first rows": ("r,l,t\n1,2,3-4,5,6\n1,2,3\n", "line 3: .* fused"),
    "fused late rows": ("r,l,t\n" + MANY + "1,2,3-4,5,6\n1,2,3\n", "line 303: .* fused"),
    "no header": ("-5.0,10,0.1\n1,2,3\n", "line 2: there is no header"),
    "header below a row": ("-5.0,10,0.1\nr,l,t\n1,2,3\n", "line 2: there is no header"),
    "cut short": ("r,l,t\n1,2,3\n12", "line 4: the row has 1 of 3"),
    "cut short late": ("r,l,t\n" + MANY + "12,1", "line 303: the row has 2 of 3"),
    "cut short among quotes": ("r,l,t\n" + MANY + '1,"2,5"\n\n', "line 303: the row has 2 of 3"),
    "empty outcome": ("r,l,t\n1,2,3\n\n,2,3\n", "line 5: 'r' has no value"),
    "NaN outcome": ("r,l,t\n" + MANY + "nan,2,3\n", "line 303: 'r' has no value"),
    "below a long note": ('r,l,t\n1,2,"a\nb"\n,2,3\n', "line 5: 'r' has no value"),
    "unit in a cell": ("r,l,t\n1.5,2,3\n2 m,2,3\n", "line 4: 'r' holds '2 m'"),
    "two files joined": ("r,l,t\n" + MANY + "r,l,t\n1,2,3\n", "line 303: 'r' holds 'r'"),
    "ditto marks": ("r,l,t\n" + MANY + '1,2,"\n-1,2,"\n', "line 303: a quote opens"),
    "unclosed quote": ('r,l,t\n1,2,"3\n-1,2,3\n', "line 3: a quote opens"),
    "totals": ("id,r\n1,5\n2,6\nTotal,11\n", "line 5: 'Total' marks a summary"),
    "one column": ("r\n1\n\n2\n", "line 4: the only cell is empty"),
    "header only": ("r,l,t\n", "holds no trials"),
    "twice named": ("r,r\n1,-1\n", "2 columns that 'r' could mean"),
    "other columns": ("reward,l\n1,-1\n", "no column 'r'"),
}


@pytest.mark.parametrize(("text", "message"), DAMAGED.values(), ids=DAMAGED)
def test_damage_is_named_with_its_file_and_line(read, text, message):
    with pytest.raises(FileError, match=rf"robot\.csv.*{message}"):
        read(MONITOR + text, "r < 0")


@pytest.mark.parametrize(
    ("text", "as_point", "as_comma"),
    [("r;n\n1.234;1\n", 1.234, 1234), ('r,n\n"1,234",1\n', 1234, 1.234)],
)
def test_an_ambiguous_number_is_not_guessed(read, text, as_point, as_comma):
    with pytest.raises(FileError, match=r"line 2: .* decimal="):
        read(text, "r < 0")
    assert read(text, "r < 0", decimal=".").select().metrics["r"] == [as_point]
    assert read(text, "r < 0", decimal=",").select().metrics["r"] == [as_comma]
    with pytest.raises(InputError, match="decimal is"):
        read(text, "r < 0", decimal="comma")


def test_odd_column_names_work_in_backticks(read):
    text = ",point.objects[0].x,Final Dist,return\n0,1,5,1\n1,-1,5,1\n2,1,5,1\n3,1,50,1\n"
    rule = "`point.objects[0].x` < 0 or `Final Dist` > 10 * return or `Unnamed: 0` == 0"
    assert read(text, rule).select().failed.tolist() == [True, True, False, True]


def test_a_rule_without_a_value_names_the_line(read):
    with pytest.raises(FileError, match="line 3: the rule"):
        read("a,b\n1,1\n0,0\n", "a / b > 2")


def test_a_damaged_column_outside_the_rule_is_left_out_by_name(read):
    trials = read("success,time\n1,2.5\n0,oops\n1,3.5\n")
    assert list(trials.select().metrics) == ["success"]
    assert "line 3: 'time' holds 'oops'" in str(trials.findings[0])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("success,site\n1,Köln\n".encode("latin-1"), "not UTF-8"),
        (b"success" + b",x" * 5000, "limits are 5,000 columns"),
        (b"success" + b",x" * 4000 + b"\n" * 60_000, "200,000,000 cells"),
        (b"success\n" + b"x" * 200_000, "cell of over"),
    ],
    ids=range(6),
)
def test_unusable_files_are_refused(read, data, message):
    with pytest.raises(FileError, match=message):
        read(data)


def test_a_file_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(FileError, match="larger than the limit"):
        read(CLEAN)
