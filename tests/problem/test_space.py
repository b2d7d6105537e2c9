"""Far tails, interventions, and the models that are refused."""

import subprocess
import sys

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import integrate, special, stats

import bayesval as bv
from bayesval.problem.laws import LAWS
from bayesval.problem.space import Space

FAR = np.array([-10.0, -8, -6, 6, 8, 10])


def space_of(declare):
    with pm.Model() as model:
        declare()
    return Space.of(model)


def at(space, u, name="x", **fixed):
    return space.phi(np.array(u, float).reshape(-1, space.dim), fixed)[name]


@pytest.mark.parametrize(
    "declare",
    [
        lambda: pm.Exponential("x", 3),
        lambda: pm.HalfNormal("x", 2),
        lambda: pm.Gamma("x", 3, 4),
        lambda: pm.InverseGamma("x", 9, 4),
        lambda: pm.Weibull("x", 1.5, 3),
        lambda: pm.Wald("x", 2, 5),
        lambda: pm.Rice("x", nu=3, sigma=2),
        lambda: pm.HalfStudentT("x", 9, sigma=2),
        lambda: pm.HalfCauchy("x", 2),
        lambda: pm.Kumaraswamy("x", 2, 9),
        lambda: pm.Beta("x", 2, 9),
        lambda: pm.TruncatedNormal("x", 12, 1, lower=0),
        lambda: pm.Truncated("x", pm.Gamma.dist(3, 1), upper=200),
        lambda: pm.Gumbel("x", 10, 2),
        lambda: pm.StudentT("x", 9),
        lambda: pm.SkewStudentT("x", a=5, b=8),
        lambda: pm.Moyal("x", 1, 2),
        lambda: pm.Logistic("x", 1, 2),
        lambda: pm.Laplace("x", 1, 2),
        lambda: pm.AsymmetricLaplace("x", b=2, kappa=3, mu=1),
    ],
)
def test_far_tails_hold_the_probability_that_the_density_gives(declare):
    space = space_of(declare)
    for u in FAR:
        edges = np.sort([u - 0.05, u + 0.05])
        x = np.linspace(*at(space, edges), 201)
        mass = integrate.simpson(np.exp(space.log_density({"x": x})), x=x)
        exact = abs(np.diff(special.ndtr(-np.abs(edges)))[0])
        assert mass / exact == pytest.approx(1, rel=1e-4), u


@pytest.mark.parametrize(
    ("declare", "law"),
    [
        (lambda: pm.Poisson("x", 200), stats.poisson(200)),
        (lambda: pm.Geometric("x", 0.1), stats.geom(0.1)),
        (lambda: pm.Binomial("x", 500, 0.3), stats.binom(500, 0.3)),
        (lambda: pm.NegativeBinomial("x", n=3, p=0.2), stats.nbinom(3, 0.2)),
    ],
)
def test_discrete_quantiles_are_exact_in_both_far_tails(declare, law):
    for u, k in zip(FAR, at(space_of(declare), FAR), strict=True):
        if u > 0:
            assert law.sf(k) <= special.ndtr(-u) < law.sf(k - 1)
        else:
            assert law.cdf(k - 1) < special.ndtr(u) <= law.cdf(k)


def test_the_short_tail_of_a_skew_normal():
    # PyMC's own density underflows there.
    (x,) = at(space_of(lambda: pm.SkewNormal("x", alpha=4)), [-10])
    mass, _ = integrate.quad(stats.skewnorm(4).pdf, x - 1, x, epsabs=0)
    assert mass / special.ndtr(-10) == pytest.approx(1, rel=1e-6)


def test_a_very_rare_category_is_reached_at_its_own_probability():
    space = space_of(lambda: pm.Categorical("x", [1e-20, 1, 1e-20]))
    edge = special.ndtri(1e-20)
    assert list(at(space, [edge - 0.01, edge + 0.01, -edge - 0.01, -edge + 0.01])) == [0, 1, 1, 2]


def test_every_named_law_is_a_distribution_that_exists():
    from pymc.distributions.distribution import SymbolicRandomVariable
    from pytensor.tensor.random.op import RandomVariable

    def names(kind):
        return {n for sub in kind.__subclasses__() for n in {getattr(sub, "name", ""), *names(sub)}}

    assert set(LAWS) <= names(RandomVariable) | names(SymbolicRandomVariable)


def chain():
    scale = pm.HalfNormal("scale", pm.Data("typical", 2.0))
    x = pm.Normal("x", 1, scale, shape=2)
    pm.Deterministic("total", x.sum())
    pm.Data("speed", 30.0)
    pm.Poisson("count", 3)


def test_an_intervention_reaches_descendants_and_deterministics():
    space = space_of(chain)
    u = np.ones((3, space.dim))
    np.testing.assert_allclose(at(space, u, "total", scale=[0, 1, 3]), [2, 4, 8])
    np.testing.assert_allclose(at(space, u, "total", x=5), 10)
    np.testing.assert_allclose(at(space, u, "speed", speed=[1, 2, 3]), [1, 2, 3])
    np.testing.assert_allclose(at(space, u, "speed"), 30)


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"scael": 1}, "Did you mean 'scale'"),
        ({"typical": 1}, "other variables are built on"),
        ({"count": 1.5}, "whole numbers"),
        ({"x": np.ones(5)}, r"has shape \(2,\)"),
        ({"scale": -1}, "'x' has a parameter outside its range"),
    ],
)
def test_an_impossible_intervention_is_refused(fixed, message):
    space = space_of(chain)
    with pytest.raises(bv.BayesvalError, match=message):
        space.phi(np.ones((3, space.dim)), fixed)


def test_variables_know_their_coordinates_and_labels():
    with pm.Model(coords={"wheel": ["left", "right"]}) as model:
        shares = pm.Dirichlet("shares", np.ones(4))
        grip = pm.Normal("grip", dims="wheel")
        pm.Bernoulli("wet", 0.1, shape=pm.Normal.dist(shape=3).shape)
        pm.Deterministic("least", grip.min() * shares[0])
    variables = Space.of(model).variables
    assert [v.columns for v in variables.values()] == [(0, 1, 2), (3, 4), (5, 6, 7), ()]
    assert variables["grip"].coords == {"wheel": ("left", "right")}
    assert [v.discrete for v in variables.values()] == [False, False, True, False]
    assert [v.free for v in variables.values()] == [True, True, True, False]


def test_a_space_is_a_snapshot_whose_fingerprint_follows_the_numbers():
    with pm.Model() as model:
        pm.Normal("x", pm.Data("mean", 1.0))
        first, same = Space.of(model), Space.of(model)
        pm.set_data({"mean": 1 + 1e-9})
        assert first.fingerprint == same.fingerprint != Space.of(model).fingerprint
        pm.set_data({"mean": 5.0})
    assert at(first, [0])[0] == 1
    assert first.log_density({"x": np.ones(1)})[0] == pytest.approx(stats.norm.logpdf(0))


def test_a_problem_survives_pickling():
    with pm.Model() as model:
        chain()
    problem = bv.Problem(model, lambda phi: phi, failure="total > 9")
    u = np.ones((2, problem.space.dim))
    copy = cloudpickle.loads(cloudpickle.dumps(problem))
    np.testing.assert_array_equal(copy.space.phi(u)["x"], problem.space.phi(u)["x"])


def test_a_scale_that_is_negative_only_absurdly_far_out_does_not_end_a_search():
    space = space_of(lambda: pm.Normal("x", 0, pm.Normal("scale", 1, 0.1)))
    np.testing.assert_allclose(at(space, [[-12, 1], [-9, 1]]), [0.3, 0.1])


@pytest.mark.parametrize(
    "declare",
    [
        lambda: pm.Normal("x", 0, -1),
        lambda: pm.Normal("x", np.nan),
        lambda: pm.Normal("x", np.inf),
        lambda: pm.Normal("x", 0, pm.Normal("scale", 1, 1)),
        lambda: pm.LogNormal("x", 0, -1),
        lambda: pm.Uniform("x", 2, 1),
        lambda: pm.Exponential("x", -1),
        lambda: pm.Gamma("x", -1, 1),
        lambda: pm.Beta("x", mu=0.5, sigma=2),
        lambda: pm.Triangular("x", lower=0, c=3, upper=1),
        lambda: pm.TruncatedNormal("x", lower=2, upper=1),
        lambda: pm.Censored("x", pm.Normal.dist(), lower=2, upper=1),
        lambda: pm.Bernoulli("x", 1.2),
        lambda: pm.Poisson("x", -1),
        lambda: pm.Categorical("x", pm.Data("p", [0.5, 0.2])),
        lambda: pm.NormalMixture("x", pm.Data("w", [0.5, 0.2]), [0, 1], 1),
        lambda: pm.Dirichlet("x", [1, -1, 1]),
        lambda: pm.MvNormal("x", [0, 0], np.array([[1, 2], [2, 1]])),
        lambda: pm.MvNormal("x", [0, 0], np.array([[1, 0.9], [0, 1]])),
        lambda: pm.AR("x", [0.5], -1, init_dist=pm.Normal.dist(), steps=3),
    ],
)
def test_a_bad_parameter_is_refused_by_name(declare):
    with pytest.raises(bv.ModelError, match="'x' has a parameter outside its range"):
        space_of(declare)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: None, "no random variables"),
        (lambda: pm.DiracDelta("x", 1.0), "Nothing in the environment is random"),
        (lambda: pm.Flat("x"), "'x' cannot be drawn: it uses Flat"),
        (lambda: pm.HalfFlat("x"), "'x' cannot be drawn: it uses HalfFlat"),
        (lambda: pm.ICAR("x", W=1 - np.eye(3, dtype=int)), "'x' cannot be drawn: it uses ICAR"),
        (lambda: pm.CustomDist("normal", random=lambda rng, size: 0.0), "'normal' .* `random=`"),
        (lambda: pm.Truncated("x", pm.ExGaussian.dist(0, 1, nu=1), 0, 2), "'x' .* truncates"),
        (lambda: pm.Normal("y", pm.Normal("x"), observed=1.0), "'y' is observed.*posterior="),
        (lambda: pm.Potential("wall", -(pm.Normal("x") ** 4)), "Potential 'wall'"),
        (lambda: pm.Normal("x", shape=pm.Poisson("n", 3)), "'x' .* random shape"),
        (lambda: pm.Deterministic("x", pt.arange(pm.Poisson("n", 3))), "'x' .* is random"),
        (lambda: pm.Deterministic("x", pt.ones(9)[: pm.Poisson("n", 3)].sum()), "'x' .* is random"),
        (lambda: pm.Normal("x", shape=3, transform=transforms.ordered), "'x' .* by a transform"),
        (lambda: pm.Gamma("x", 2, 1, shape=3, transform=transforms.ordered), "by a transform"),
        (lambda: pm.Normal("x", default_transform=transforms.Interval(0, 1)), "by a transform"),
        (lambda: pm.Deterministic("x", pt.log(pm.Normal("z"))), "'x' is NaN"),
        (lambda: pm.Normal("x", shape=10**10), "'x' .* more than 100,000 random inputs"),
        (lambda: pm.AR("x", [0.5], init_dist=pm.Normal.dist(), steps=10**5), "10,000 steps"),
        (lambda: pm.AR("x", [0.5], init_dist=pm.Normal.dist(), steps=10**9), "10,000,000 values"),
    ],
)
def test_what_cannot_be_mapped_is_refused_by_name(declare, message):
    with pytest.raises(bv.ModelError, match=message):
        space_of(declare)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"environment": {"x": 1}}, "must be a pm.Model"),
        ({"simulate": "drive"}, "simulate must be a function"),
        ({"failure": len}, "failure must be a string"),
        ({"on_error": "fail"}, "Did you mean 'failure'"),
        ({"vectorized": "no"}, "True or False"),
        ({"units": ["m"]}, "units must map"),
    ],
)
def test_bad_arguments_of_a_problem_are_refused(arguments, message):
    with pm.Model() as model:
        pm.Normal("x")
    with pytest.raises(bv.BayesvalError, match=message):
        bv.Problem(**{"environment": model, "simulate": dict, **arguments})


def test_naming_a_problem_does_not_import_pymc():
    code = "import sys, bayesval.problem.problem; sys.exit('pymc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
