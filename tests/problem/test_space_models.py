"""The map from standard normals against PyMC's own draws and densities."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from scipy import stats

from bayesval.problem.space import Space

PYTHON = Mode(linker="py", optimizer=None)
DRAWS = 1000
COV = np.array([[1.0, 0.8], [0.8, 2.0]])

SCALARS = {
    "Normal": {"mu": 1, "tau": 4},
    "LogNormal": {"mu": -1, "sigma": 0.5},
    "Uniform": {"lower": 2, "upper": 5},
    "Exponential": {"lam": 3},
    "HalfNormal": {"sigma": 2},
    "TruncatedNormal": {"mu": 1, "sigma": 2, "lower": 0, "upper": 4},
    "Beta": {"alpha": 2, "beta": 5},
    "Kumaraswamy": {"a": 2, "b": 5},
    "Gamma": {"alpha": 3, "beta": 4},
    "ChiSquared": {"nu": 3},
    "InverseGamma": {"alpha": 3, "beta": 4},
    "Weibull": {"alpha": 1.5, "beta": 3},
    "Gumbel": {"mu": 10, "beta": 2},
    "Logistic": {"mu": 1, "s": 2},
    "Laplace": {"mu": 1, "b": 2},
    "AsymmetricLaplace": {"b": 2, "kappa": 3, "mu": 1},
    "StudentT": {"nu": 4, "mu": 1, "sigma": 2},
    "HalfStudentT": {"nu": 4, "sigma": 2},
    "SkewStudentT": {"a": 2, "b": 5, "mu": 1, "sigma": 2},
    "Cauchy": {"alpha": 1, "beta": 2},
    "HalfCauchy": {"beta": 3},
    "Pareto": {"alpha": 3, "m": 2},
    "Triangular": {"lower": 1, "c": 2, "upper": 6},
    "Wald": {"mu": 2, "lam": 5, "alpha": 1},
    "SkewNormal": {"mu": 1, "sigma": 2, "alpha": 4},
    "Rice": {"nu": 3, "sigma": 2},
    "Moyal": {"mu": 1, "sigma": 2},
    "VonMises": {"mu": 2.5, "kappa": 2},
    "ExGaussian": {"mu": 1, "sigma": 0.5, "nu": 2},
    "LogitNormal": {"mu": 1, "sigma": 0.5},
    "Interpolated": {"x_points": np.arange(4.0), "pdf_points": np.array([0, 3, 1, 2.0])},
    "Bernoulli": {"p": 0.2},
    "Binomial": {"n": 12, "p": 0.3},
    "BetaBinomial": {"n": 12, "alpha": 2, "beta": 5},
    "Poisson": {"mu": 4},
    "NegativeBinomial": {"mu": 4, "alpha": 2},
    "Geometric": {"p": 0.3},
    "HyperGeometric": {"N": 30, "k": 8, "n": 12},
    "DiscreteUniform": {"lower": -2, "upper": 4},
    "DiscreteWeibull": {"q": 0.8, "beta": 1.3},
    "Categorical": {"p": [0.2, 0, 0.5, 0.3]},
    "OrderedLogistic": {"eta": 0.3, "cutpoints": np.array([-1.0, 1.0]), "compute_p": False},
    "OrderedProbit": {"eta": 0.3, "cutpoints": np.array([-1.0, 1.0]), "compute_p": False},
    "ZeroInflatedPoisson": {"psi": 0.7, "mu": 4},
    "ZeroInflatedBinomial": {"psi": 0.7, "n": 9, "p": 0.4},
    "HurdlePoisson": {"psi": 0.7, "mu": 2},
    "HurdleGamma": {"psi": 0.7, "alpha": 2, "beta": 3},
    "NormalMixture": {"w": [0.3, 0.7], "mu": [-3, 2], "sigma": [1, 0.5]},
    "Censored": {"dist": pm.Normal.dist(), "lower": -0.5, "upper": 1},
    "Truncated": {"dist": pm.Gamma.dist(3, 2), "lower": 1, "upper": 3},
}


def hierarchy():
    regime = pm.Categorical("regime", [0.5, 0.3, 0.2])
    mean = pm.Data("means", [0.0, 3.0, -2.0])[regime]
    x = pm.Normal("x", mean, pm.HalfNormal("spread"), shape=(2, 3))
    pm.Deterministic("peak", pm.math.maximum(x.max(axis=1), pm.math.softplus(x[0, ::2]).sum()))
    pm.Poisson("count", pm.math.exp(pm.math.clip(x[1], -1, 1)))


def truncations():
    pm.Truncated("count", pm.Poisson.dist(3), lower=2, upper=5)
    pm.Truncated("wind", pm.Weibull.dist(2, 3), lower=pm.Uniform("floor", 1, 4), shape=2)


def correlated():
    pm.MvNormal("x", [1, -1], COV, shape=(3, 2))
    pm.MvNormal("by_precision", pm.Normal("mean", shape=2), tau=COV)
    pm.MvStudentT("t", nu=5, mu=[0, 1], scale=COV)
    pm.MatrixNormal("matrix", np.zeros((2, 2)), rowcov=COV, colcov=COV[::-1, ::-1])
    pm.ZeroSumNormal("contrast", shape=3)


def random_covariance():
    root, *_ = pm.LKJCholeskyCov("packed", n=3, eta=2, sd_dist=pm.Exponential.dist(1))
    pm.MvNormal("x", np.zeros(3), chol=root)


def simplices():
    shares = pm.Dirichlet("shares", [1, 2, 3])
    pm.Multinomial("counts", 9, shares)
    pm.Categorical("picks", shares, shape=2)
    pm.DirichletMultinomial("spread", 7, np.array([1, 2, 3]))
    pm.StickBreakingWeights("sticks", alpha=2, K=3)


def mixtures():
    pm.Mixture("x", [0.3, 0.7], [pm.Gamma.dist(2, 1), pm.Normal.dist(-3)], shape=2)
    pm.Mixture("y", [0.5, 0.5], [pm.MvNormal.dist([0, 0], COV), pm.MvNormal.dist([5, 2], COV)])


def time_series():
    start = pm.Normal.dist(0, 1)
    pm.GaussianRandomWalk("walk", 0.2, pm.HalfNormal("sigma"), init_dist=start, steps=3)
    pm.AR("ar", [0.5, 0.6, -0.3], 0.7, constant=True, init_dist=start, steps=3)
    pm.GARCH11("garch", 0.2, 0.3, 0.4, 1.0, steps=3)
    pm.EulerMaruyama("sde", 0.1, lambda x, a: (-a * x, 0.5), (2.0,), init_dist=start, steps=3)


def own_graphs():
    def shifted(shift, size):
        return shift + pm.math.exp(pm.Normal.dist(size=size))

    x = pm.CustomDist("x", pm.Normal("shift"), dist=shifted, shape=4)
    speed = pytensor.scan(lambda a, v: 0.5 * v + a, [x], [x[0] * 0], return_updates=False)
    pm.Deterministic("speed", speed)
    pm.Deterministic("mixed", pt.sort(x)[1:3] @ COV + pt.zeros(2)[1].inc(x.mean()))


def branches():
    wet, grip = pm.Bernoulli("wet", 0.3), pm.Normal("grip", shape=2)
    pm.Normal("slip", pytensor.ifelse(wet, 3 * grip, pt.ones(2)))


def named_dimensions():
    pm.modelcontext(None).add_coords({"wheel": ["left", "right"], "step": range(3)})
    grip = pmd.LogNormal("grip", 0, 0.3, dims="wheel")
    slip = pmd.Normal("slip", grip, 0.5, dims=("step", "wheel"))
    pmd.Deterministic("total", slip.sum("step"))


MODELS = [
    hierarchy,
    truncations,
    correlated,
    random_covariance,
    simplices,
    mixtures,
    time_series,
    own_graphs,
    branches,
    named_dimensions,
]


pytestmark = pytest.mark.filterwarnings("ignore:No safe default", "ignore:divide by zero")


@pytest.fixture(autouse=True)
def _without_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE", linker="py", cxx=""):
        yield


def built(declare):
    with pm.Model() as model:
        declare()
    return model


def mapped(space, rows=20_000, seed=1):
    return space.phi(np.random.default_rng(seed).standard_normal((rows, space.dim)))


def assert_same_distribution(ours, theirs):
    """Every element, and random projections, which see the dependence between them."""
    ours, theirs = (np.hstack([x.reshape(len(x), -1) for x in side]) for side in (ours, theirs))
    ranks = stats.rankdata(np.vstack([ours, theirs]).astype(float).round(9), axis=0)
    directions = np.random.default_rng(0).standard_normal((ranks.shape[1], 6))
    views = np.hstack([ranks, ranks @ directions]) if ranks.shape[1] > 1 else ranks
    # Folded about its middle, a view shows a wrong spread twice as clearly.
    views = np.hstack([views, np.abs(views - np.median(views, axis=0))])
    test = stats.ks_2samp(views[: len(ours)], views[len(ours) :], method="asymp")
    assert test.pvalue.min() > 1e-4 / views.shape[1]


def assert_agrees_with_pm_draw(model):
    phi = mapped(Space.of(model), 4000)
    variables = [*model.free_RVs, *model.deterministics]
    theirs = pm.draw(variables, DRAWS, random_seed=2, mode="FAST_COMPILE")
    for variable, drawn in zip(variables, theirs, strict=True):
        assert phi[variable.name].shape[1:] == drawn.shape[1:]
    assert_same_distribution([phi[variable.name] for variable in variables], theirs)


@pytest.mark.parametrize("family", SCALARS)
def test_scalar_family_agrees_with_pm_draw(family):
    model = built(lambda: getattr(pm, family)("x", **SCALARS[family], shape=2000))
    theirs = pm.draw(model["x"], random_seed=2, mode=PYTHON)
    ours = mapped(Space.of(model), 1)["x"][0]
    assert ours.dtype == theirs.dtype
    assert_same_distribution([ours], [theirs])


@pytest.mark.parametrize("declare", MODELS)
def test_model_agrees_with_pm_draw(declare):
    assert_agrees_with_pm_draw(built(declare))


def generated(rng):
    """Each variable takes its location and scale from earlier ones, through random formulas."""
    real = [pm.Normal("v0")]
    links = [pm.math.tanh, pm.math.sigmoid, pm.math.sin, lambda x: pm.math.switch(x > 0, 1, -1)]
    reducers = [pt.mean, pt.max, lambda x: x.ravel()[-1]]
    families = [
        lambda m, s, **k: pm.Normal.dist(m, s, **k),
        lambda m, s, **k: pm.StudentT.dist(4, mu=m, sigma=s, **k),
        lambda m, s, **k: pm.Gamma.dist(2 + m, s, **k),
        lambda m, s, **k: pm.Uniform.dist(m, m + s, **k),
        lambda m, s, **k: pm.Poisson.dist(3 * s + m + 1, **k),
        lambda m, s, **k: pm.Bernoulli.dist(logit_p=m * s, **k),
        lambda m, s, **k: pm.Censored.dist(pm.Laplace.dist(0, s), lower=m, upper=2, **k),
        lambda m, s, **k: pm.Weibull.dist(2 + m, s, **k),
    ]

    def any_of(choices):
        return choices[rng.integers(len(choices))]

    for index in range(1, 5):
        location, scale = (any_of(links)(any_of(reducers)(any_of(real))) for _ in range(2))
        drawn = any_of(families)(location, 1.5 + scale, shape=any_of([(), (2,), (2, 2)]))
        real.append(pm.modelcontext(None).register_rv(drawn, f"v{index}"))
    pm.Deterministic("total", sum(x.sum() for x in real))


@pytest.mark.parametrize("seed", range(6))
def test_generated_model_agrees_with_pm_draw(seed):
    assert_agrees_with_pm_draw(built(lambda: generated(np.random.default_rng(seed))))


def test_the_comparison_sees_a_lost_dependence():
    x = mapped(Space.of(built(lambda: pm.MvNormal("x", [0, 0], COV))), 4000)["x"]
    independent = np.column_stack([x[:DRAWS, 0], x[-DRAWS:, 1]])
    with pytest.raises(AssertionError):
        assert_same_distribution([x], [independent])


@pytest.mark.parametrize("declare", MODELS)
def test_log_density_agrees_with_pymc(declare):
    model = built(declare)
    space = Space.of(model)
    phi = mapped(space, 3)
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    logp = plain.compile_logp(mode="FAST_COMPILE")
    theirs = [logp({name: phi[name][row] for name in space.random}) for row in range(3)]
    np.testing.assert_allclose(space.log_density(phi), theirs, rtol=1e-6)


@pytest.mark.parametrize("family", SCALARS)
def test_scalar_log_density_agrees_with_pymc(family):
    model = built(lambda: getattr(pm, family)("x", **SCALARS[family]))
    space = Space.of(model)
    phi = mapped(space, 3)
    value = model["x"].type()
    logp = pytensor.function([value], pm.logp(model["x"], value), mode=PYTHON)
    np.testing.assert_allclose(space.log_density(phi), list(map(logp, phi["x"])), rtol=1e-6)
