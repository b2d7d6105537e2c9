"""The car-following risks by brute force, beside the default method's.

The references draw from SciPy and count crashes themselves, so they share only the simulator with
bayesval. Usage: python -m benchmarks.car_following [millions of plain rollouts]
"""

import sys

import numpy as np
from scipy import stats

import bayesval as bv
from bayesval.models.car_following import STEPS, drive, policies, problem

BATCH = 4000
FRICTION = stats.truncnorm((0.25 - 0.8) / 0.11, np.inf, 0.8, 0.11)
NOISE = stats.lognorm(0.6, scale=np.exp(-1.4))
# Where plain rollouts cannot reach: wetter roads and worse sensors, with a weight to undo that.
WET = stats.uniform(0.25, 1.15)
NOISY = stats.lognorm(1.0, scale=0.5)


def reference(rollouts, rng, *, tilted):
    """Each policy's risk and its standard error."""
    friction, noise = (WET, NOISY) if tilted else (FRICTION, NOISE)
    batches = {name: [] for name in policies}
    for _ in range(rollouts // BATCH):
        phi = {
            "friction": friction.rvs(BATCH, random_state=rng),
            "sensor_noise": noise.rvs(BATCH, random_state=rng),
            "aggression": rng.beta(2, 5, BATCH),
            "sensor_error": rng.standard_normal((STEPS, BATCH)).T,
        }
        weights = 1.0
        if tilted:
            weights = FRICTION.pdf(phi["friction"]) / WET.pdf(phi["friction"])
            weights *= NOISE.pdf(phi["sensor_noise"]) / NOISY.pdf(phi["sensor_noise"])
        for name, policy in policies.items():
            crashed = drive(phi, policy)["gap"].min(axis=1) <= 0
            batches[name].append(np.mean(weights * crashed))
    return {name: (np.mean(means), stats.sem(means)) for name, means in batches.items()}


def main(millions=10.0):
    rng, rollouts = np.random.default_rng(0), int(millions * 1e6)
    plain = reference(rollouts, rng, tilted=False)
    tilted = reference(rollouts // 5, rng, tilted=True)
    print(f"| Policy | {rollouts:,} plain | {rollouts // 5:,} tilted | Default method, 10,000 |")
    print("|---|---|---|---|")
    for name, policy in policies.items():
        risk = bv.failure_probability(problem, policy, budget=10_000, random_seed=0)
        crashes, (low, high) = round(plain[name][0] * rollouts), risk.interval()
        print(
            f"| {name} | {plain[name][0]:.2e} ({crashes:,} crashes) "
            f"| {tilted[name][0]:.2e} ± {1.96 * tilted[name][1]:.1e} "
            f"| {risk.estimate:.2e} ({low:.2e} to {high:.2e}) |"
        )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
