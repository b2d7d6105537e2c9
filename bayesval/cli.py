"""The `bayesval` command. Each subcommand imports what it needs, so that `--help` is instant."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bayesval import __version__
from bayesval.errors import BayesvalError, InputError

BAD_INPUT, CRASH = 2, 4
DEFAULT_OUT = Path("bayesval-out")
JOURNAL = "rollouts.journal"

app = typer.Typer(
    help="Is this policy safe to deploy? Failure probabilities with credible intervals.",
    epilog="With --require, the exit status is 0 if every policy passes, 1 if any fails and 3 "
    "otherwise. 2 is bad input and 4 a crash.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[
    Path | None,
    Option(metavar="DIR", help=f"Gets report.html and the results.  [default: {DEFAULT_OUT}]"),
]
Require = Annotated[
    float | None,
    Option(metavar="LIMIT", help="The highest failure probability allowed. Sets the exit status."),
]
Prob = Annotated[float | None, Option(help="How sure a verdict must be.  [default: 0.95]")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Seed = Annotated[int | None, Option("--seed", "--random-seed", min=0, help="[default: 0]")]
Budget = Annotated[int | None, Option(min=1, help="A cap on the rollouts of the whole study.")]
Workers = Annotated[int | None, Option(min=1, help="How many processes simulate.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bayesval {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Out = None,
    require: Require = None,
    prob: Prob = None,
    json: Json = False,
    budget: Budget = None,
    seed: Seed = None,
    workers: Workers = None,
) -> None:
    """Validate three cruise controllers behind a braking car."""
    study = Path(str(files("bayesval.models") / "car_following.py"))
    run(study, out, require, prob, json, budget, seed, workers)


@app.command()
def run(
    study: Annotated[Path, Argument(help="A Python file that sets `problem` and `policies`.")],
    out: Out = None,
    require: Require = None,
    prob: Prob = None,
    json: Json = False,
    budget: Budget = None,
    seed: Seed = None,
    workers: Workers = None,
    precision: Annotated[float | None, Option(help="Stop at this half-width / estimate.")] = None,
    method: Annotated[
        str | None, Option(help="auto, monte_carlo, importance, cross_entropy or subset.")
    ] = None,
    timeout: Annotated[float | None, Option(help="Seconds that a simulator call may take.")] = None,
    journal: Annotated[
        Path | None, Option(help=f"Keep finished rollouts here.  [default: DIR/{JOURNAL}]")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
) -> None:
    """Run a study file. An option overrides the file's setting.

    After an interruption, the same command resumes from the journal.
    """
    overrides = {
        "require": require,
        "prob": prob,
        "budget": budget,
        "random_seed": seed,
        "workers": workers,
        "precision": precision,
        "method": method,
        "timeout": timeout,
        "journal": journal,
    }
    with _working(), _cluster(scheduler) as client:
        from bayesval.analyses.study import run_study
        from bayesval.analyses.study_file import read_study
        from bayesval.handover import Handover

        folder = out or DEFAULT_OUT
        loaded = read_study(study, overrides | {"executor": client})
        handover = Handover(folder, json, **loaded.given("require", "limit", "prob", "title"))
        with loaded.resumable(folder / JOURNAL) as resumable:
            outcome = handover.deliver(run_study(resumable), loaded.provenance())
    _finish(*outcome)


@app.command()
def trials(
    logs: Annotated[list[Path], Argument(metavar="FILE...", help="CSV, TSV, xlsx or JSON logs.")],
    failure: Annotated[str, Option(metavar="RULE", help='Such as "not success" or "r < 0".')],
    out: Out = None,
    require: Require = None,
    prob: Prob = None,
    json: Json = False,
    policy_column: Annotated[str | None, Option(help="Names each row's policy.")] = None,
    scenario_column: Annotated[str | None, Option(help="Pairs trials and marks repeats.")] = None,
    group_column: Annotated[str | None, Option(help="A task or site to pool across.")] = None,
    outcome_column: Annotated[
        list[str] | None, Option(help="Holds one policy's outcomes. Repeatable.")
    ] = None,
    metric: Annotated[
        list[str] | None, Option(help="To summarise. Repeatable.  [default: the rule's numbers]")
    ] = None,
    cost: Annotated[list[str] | None, Option(help="As --metric, where high is bad.")] = None,
    sheet: Annotated[str | None, Option(help="Which sheet of a workbook.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark, if it is ambiguous.")] = None,
    seed: Seed = None,
) -> None:
    """Judge and compare policies from logged trials.

    With --json, files are written only if --out is given.
    """
    reading: dict[str, Any] = {
        "failure": failure,
        "policy_column": policy_column,
        "scenario_column": scenario_column,
        "group_column": group_column,
        "outcome_columns": outcome_column or None,
        "sheet": sheet,
        "decimal": decimal,
    }
    with _working(*reading):
        from bayesval.analyses.study_logs import study_logs
        from bayesval.handover import Handover
        from bayesval.rollouts.logs import read_trials

        handover = Handover(out if json else out or DEFAULT_OUT, json, require=require, prob=prob)
        logged = read_trials(logs, **reading)
        results = study_logs(logged, metric or [], cost or [], handover.level, seed or 0)
        outcome = handover.deliver(results)
    _finish(*outcome)


@app.command()
def report(
    results: Annotated[list[Path], Argument(metavar="RESULT.nc...", help="Files, or a folder.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Gets report.html.  [default: the first result's folder]"),
    ] = None,
    require: Require = None,
    prob: Prob = None,
    json: Json = False,
    title: Annotated[str | None, Option(help="The report's title.")] = None,
) -> None:
    """Rebuild the report from saved results, with no simulator."""
    with _working():
        from bayesval.analyses.load import load
        from bayesval.handover import Handover

        paths = [file for path in results for file in sorted(path.glob("*.nc")) or [path]]
        loaded = [load(path) for path in dict.fromkeys(paths)]
        folder = out or paths[0].parent
        outcome = Handover(folder, json, require=require, prob=prob, title=title).present(loaded)
    _finish(*outcome)


@app.command()
def plan(
    p: Annotated[
        float | None, Option("--p", "-p", help="The failure probability expected.")
    ] = None,
    precision: Annotated[float | None, Option(help="With --p: 0.1 means ±10%.")] = None,
    limit: Annotated[float | None, Option(help="A limit to pass with clean trials.")] = None,
    prob: Annotated[float, Option(help="How sure the answer must be.")] = 0.95,
    seconds_per_rollout: Annotated[float | None, Option(help="To get a duration too.")] = None,
    workers: Annotated[int, Option(min=1, help="How many rollouts run at once.")] = 1,
    json: Json = False,
) -> None:
    """How many plain rollouts a precision or a limit needs."""
    question: dict[str, Any] = {
        "p": p,
        "precision": precision,
        "limit": limit,
        "prob": prob,
        "seconds_per_rollout": seconds_per_rollout,
        "workers": workers,
    }
    with _working(*question):
        from bayesval.analyses.plan import plan
        from bayesval.present.terminal import as_json

        answer = plan(**question)
        names = "rollouts", "rule_of_thumb", "seconds"
        text = as_json(question | {n: getattr(answer, n) for n in names}) if json else repr(answer)
    _finish(text, 0)


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client

        client: AbstractContextManager[Any] = Client(address)
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'bayesval[dask]'.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    return client


@contextmanager
def _working(*options: str) -> Iterator[None]:
    """Keep users' prints off standard output, and give every way of stopping its exit status.

    A message that names one of `options` as Python would (`policy_column=`) gets the flag instead.
    """
    from bayesval.present.summary import printable

    def warn(message: Warning | str, *where: Any, **more: Any) -> None:
        print(f"Warning: {printable(str(message))}", file=sys.stderr)

    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = warn
            yield
    except BayesvalError as error:
        message = "\n".join(map(printable, str(error).splitlines()))
        for option in options:
            flag = "--" + option.replace("_", "-").replace("columns", "column")
            message = re.sub(rf"\b{option}=(?=[\s.,;:)]|$)", flag, message)
            message = re.sub(rf"\b{option}=", f"{flag} ", message)
        print(f"Error: {message}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from error
    except (Exception, SystemExit) as error:  # a simulator's sys.exit(0) must not read as a pass
        traceback.print_exc()
        print("bayesval crashed, so there is no verdict.", file=sys.stderr)
        raise typer.Exit(CRASH) from error


def _finish(text: str, status: int) -> None:
    print(text, flush=True)
    raise typer.Exit(status)


def main() -> None:
    # Standard output gets a descriptor of its own, so that whatever a simulator's C library or
    # child process prints goes to standard error and cannot spoil the JSON.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    app(prog_name="bayesval")
