"""The demo's report and an awkward one, in a real browser. Each is one test, to be built once."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pymc as pm
import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

import bayesval as bv
from bayesval.cli import app
from bayesval.present.colours import PALETTE

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 800}
SECTIONS = [
    *("risk", "comparison", "evaluation", "why", "envelope", "worst_case", "pareto"),
    *("diagnostics", "assumptions", "reproduce", "sign-off"),
]
OVERFLOWING = """[document.documentElement, ...document.querySelectorAll('.table')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80))"""


@contextmanager
def opened(path):
    """The page, which must load nothing else and raise no complaint."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, complaints = browser.new_page(viewport=DESKTOP), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        yield page
        for size in DESKTOP, PHONE:
            page.set_viewport_size(size)
            assert page.evaluate(OVERFLOWING) == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert complaints == []


def hover_text(page, region):
    region.hover()
    return page.locator(".hover:hover > title").text_content()


def test_the_demo_report(tmp_path):
    done = CliRunner().invoke(app, ["demo", "--budget", "4000", "--out", str(tmp_path)])
    assert done.exit_code == 0, done.output

    with opened(tmp_path / "report.html") as page:
        assert page.eval_on_selector_all("section", "all => all.map(one => one.id)") == SECTIONS
        recommendation = page.locator(".recommendation").bounding_box()
        assert recommendation["y"] + recommendation["height"] < DESKTOP["height"]
        assert "1 in 10,000" in page.locator("header").inner_text()
        assert "Fail" in page.locator(".standings li", has_text="aggressive").inner_text()

        readings = page.locator("figcaption").all_inner_texts()
        assert len(readings) == page.locator("svg").count() >= 10
        assert "travel_time (s)" in page.locator("#pareto svg").first.text_content()
        assert "travel_time" in hover_text(page, page.locator("#pareto .hover").first)
        assert "friction" in hover_text(page, page.locator("#envelope .hover").nth(30))
        assert PALETTE[1] in page.locator("#worst_case svg").first.inner_html()  # balanced's
        assert re.search("SHA-256 [0-9a-f]{64}", page.locator("#reproduce").inner_text())

        pages = len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4")))
        assert 5 <= pages <= 16


@pytest.mark.filterwarnings("error::UserWarning")
def test_users_names_stay_text(tmp_path):
    names = ["<script>document.title='x'</script>", r"$\frac{$ & 安全", "_" + "long" * 30]
    variable = "<i>$x^{$"
    with pm.Model() as model:
        pm.Normal(variable)
    problem = bv.Problem(
        model,
        lambda phi, policy: {"$m<i>": policy - phi[variable], "cost": phi[variable] + policy},
        failure="`$m<i>` <= 0",
        vectorized=True,
    )
    policies = dict(zip(names, (1, 2, 9), strict=True))
    risks = {
        name: bv.failure_probability(problem, one, method="monte_carlo", budget=500, random_seed=0)
        for name, one in policies.items()
    }
    objectives = {"`$m<i>`": "max", "cost": "min"}
    results = (
        bv.compare(risks),
        bv.pareto(problem, policies, objectives=objectives, budget=300, random_seed=0),
        bv.evaluate(problem, 1, budget=300, random_seed=0),
        bv.plan(limit=0.01),
    )
    path = bv.report(*results, path=tmp_path / "odd.html", limit=0.05, title="</title><i>")

    with opened(path) as page:
        assert page.title() == "</title><i>"
        assert page.locator("script, i").count() == 0
        assert page.locator(".standings b").all_text_contents() == names
        assert names[1] in page.locator("#risk svg text").all_text_contents()
        assert variable in page.locator("#why").inner_text()
        assert "No failure found" in page.locator("header .finding").inner_text()
    assert "<script>" not in results[0]._repr_html_()


def test_the_shipped_report_is_whole_and_small():
    shipped = Path(__file__).parents[2] / "reports" / "report.html"
    assert shipped.stat().st_size < 2_000_000
    assert re.findall(r'<section id="(.+?)"', shipped.read_text(encoding="utf-8")) == SECTIONS
