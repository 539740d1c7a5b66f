import math
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from attrs import evolve
from click.testing import CliRunner

import pacframe
from format_helpers import SAMPLES, awkward_model
from pacframe import Counts, Episodes, Labels, Model, Objective, Policy
from pacframe.cli.report import report
from pacframe.display import percentage
from pacframe_report.pages import render
from pacframe_report.usage import usage_of


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts, self.drawn = [], [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)
        if self.tags and self.tags[-1] == "text":
            self.drawn.append(data)


@pytest.fixture(scope="module")
def lock():
    return pacframe.load_result(SAMPLES / "run-v1")


def on_log(lock, episodes, **certificate):
    """A result whose model is that of these episodes, and whose policy is the best in it."""
    model = Model.from_counts(
        Counts.of(episodes, pacframe.Automaton.markov(episodes.actions, episodes.observations))
    )
    policy = pacframe.plan(model, horizon=3).policy
    return evolve(
        lock, model=model, policy=policy, rounds=(), certificate=evolve(lock.certificate, **certificate)
    )


@pytest.mark.quick
def test_the_page_says_what_was_proven_and_needs_no_other_file(lock, tmp_path):
    assert CliRunner().invoke(report, [str(SAMPLES / "run-v1"), "--out", str(tmp_path)]).exit_code == 0
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert lock.certificate.verdict in page.text
    assert all(assumption[1:] in page.text for assumption in lock.certificate.assumptions)
    assert {"▸ turn", "▸ push", "door__open 75% (+1)", "proven", "conditional"} <= set(page.drawn)
    assert all(link.startswith("#") for link in page.links)


def test_only_a_report_is_replaced_unasked(tmp_path):
    arguments = [str(SAMPLES / "run-v1"), "--out", str(tmp_path / "index.html")]
    (tmp_path / "index.html").write_text("mine")
    assert "--overwrite" in str(CliRunner().invoke(report, arguments).exception)
    assert CliRunner().invoke(report, [*arguments, "--overwrite"]).exit_code == 0
    assert CliRunner().invoke(report, arguments).exit_code == 0


def test_labels_stay_text(lock):
    labels = ["<script>", '"a;b"!', "=1+1", "007", "&lt;i&gt;", "\\N\\", "$x$", "{{ 1 }}"]
    episodes = Episodes.from_lists([(label, [(label, label, 1.0)], False) for label in labels])
    result = on_log(lock, episodes, baseline=0.5, notes=("<script>",))
    result = evolve(result, provenance={"log": "</title><script>", "goal": "<script>"}, witness=("<script>",))
    page = Page(render(result, standalone=True))
    assert set(labels) <= set(page.drawn)
    assert "56 actions have no data" in page.text
    for html in (render(result, True), result.policy._repr_html_(), awkward_model()._repr_html_()):
        assert "script" not in Page(html).tags


def test_a_policy_with_another_memory_is_traced_through_the_model(lock):
    turn_once = Policy.from_table([["turn"], ["push"]], ["idle"])
    policy = turn_once.recoded(lock.model.actions, lock.model.observations)
    plays = usage_of(policy, lock.model, Objective(horizon=3)).plays
    assert plays == pytest.approx(np.array([[0, 1], [1.2465, 0]]), abs=1e-4)
    assert "earlier round" in render(evolve(lock, policy=turn_once), standalone=True)


def test_a_large_model_is_drawn_in_part(lock):
    rng = np.random.default_rng(0)
    steps = 60_000
    walks = Episodes(
        Labels("ab"),
        Labels(range(10_000)),
        np.arange(0, steps + 1, 20),
        np.zeros(steps // 20),
        rng.integers(2, size=steps),
        rng.integers(10_000, size=steps),
        rng.random(steps),
        np.full(steps // 20, 2),
    )
    html = render(on_log(lock, walks, horizon=None, discount=0.9), standalone=True)
    drawn = sum(text.startswith("▸") and "%" not in text for text in Page(html).drawn)
    assert f"the {drawn} in which it spends most time are drawn" in html
    assert "500 of 10,000 states" in html
    assert len(html) < 1_000_000


def test_a_dense_model_is_thinned_until_its_picture_fits_the_page(lock):
    rng = np.random.default_rng(0)
    model = Model.from_arrays(rng.dirichlet([0.1] * 40, (40, 3)), rng.random((40, 3)))
    result = evolve(lock, model=model, policy=pacframe.plan(model, horizon=3).policy)
    html = render(result, standalone=True)
    [(width, height)] = re.findall(r'picture"><svg [^>]* width="(\d+)pt" height="(\d+)pt"', html)
    assert int(width) <= 990
    assert int(height) <= 1200
    assert "start" in Page(html).drawn


def test_a_note_is_no_assumption(lock):
    result = evolve(lock, certificate=evolve(lock.certificate, notes=("Interrupted.",)))
    assert "Notes Interrupted. Bounds" in Page(render(result, standalone=True)).text


def test_only_the_impossible_and_the_certain_are_rounded_to_0_and_100_percent():
    shown = [percentage(chance) for chance in (0, 1e-7, 0.0004, 0.049, 0.75, 0.9996, 1)]
    assert shown == ["0%", "<0.01%", "0.04%", "4.9%", "75%", ">99%", "100%"]


def test_a_run_without_data_or_bounds(lock):
    unbounded = dict.fromkeys(("lower", "conditional_lower"), -math.inf)
    unbounded |= dict.fromkeys(("upper", "conditional_upper"), math.inf)
    result = on_log(lock, Episodes.empty(Labels("ab"), Labels("x")), **unbounded)
    text = Page(render(result, standalone=True)).text
    assert "Nothing is proven" in text
    assert "No step was played" in text


def test_notebook_display(lock):
    for subject in (lock, lock.model, lock.policy):
        page = Page(subject._repr_html_())
        assert "svg" in page.tags
        assert "html" not in page.tags
    assert "from step 1 b" in Policy.from_table([["a"], ["b"]])._repr_html_()
    assert "a random action" in Policy.constant(Labels("ab"), Labels("x"))._repr_html_()
