"""A result comes back from its file exactly, whatever things are called."""

import pymc as pm
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import bayesval as bv

AWKWARD = ["draw", "chain", "weight", "a/b", " x", "φ", "a.b", "p_fail", "x_dim_0", "NAME", "0"]
names = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_categories=["C"], exclude_characters="`:."), min_size=1, max_size=6
)
labels = st.lists(names, min_size=2, max_size=2, unique=True) | st.just([2**40, -1])


@settings(max_examples=8, phases=[Phase.generate], deadline=None, derandomize=True, database=None)
@given(st.lists(names, min_size=5, max_size=5, unique=True), labels, st.integers(0, 2**100))
def test_results_of_generated_problems_reload_exactly(tmp_path_factory, names, labels, seed):
    load, count, wheels = (name.replace("/", "|") for name in names[:3])  # as PyMC demands
    with pm.Model(coords={"wheel": labels}) as model:
        pm.Normal(load)
        pm.Poisson(count, 3)
        pm.Bernoulli(wheels, 0.5, dims="wheel")

    def simulate(phi, policy):
        return {names[3]: phi[load] + policy, "flags": phi[wheels] > 0}

    problem = bv.Problem(model, simulate, failure=f"`{names[3]}` > 1", vectorized=True)
    options = {"budget": 200, "random_seed": seed}
    risk = bv.failure_probability(problem, 0, method="monte_carlo", **options)
    path = tmp_path_factory.mktemp("results") / "result.nc"
    for result in (
        risk,
        bv.evaluate(problem, 0, **options),
        bv.compare({names[3]: risk, names[4]: bv.from_counts(1, 9)}),
    ):
        loaded = bv.load(result.save(path))
        assert loaded.data.identical(result.data)
        assert (repr(loaded), loaded.meta) == (repr(result), result.meta)
        for group in result.data.subtree:
            for name, values in group.data_vars.items():
                assert loaded.data[group.path][name].dtype.kind == values.dtype.kind
