"""A linear controller balances Gymnasium's CartPole-v1 with a noisy angle sensor. Does it drop it?

The pole's mass, its length and how it starts all vary. It can fall to either side, so the failures
have two mirror modes. This is also a study file, and needs `pip install 'bayesval[gym]'`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray

import bayesval as bv

type Observation = NDArray[np.floating[Any]]

STEPS = 200

with pm.Model(coords={"step": range(STEPS)}) as poles:
    pm.LogNormal("pole_mass", np.log(0.1), 0.3)
    pm.LogNormal("half_length", np.log(0.5), 0.25)
    pm.Normal("start_angle", 0, 0.04)
    pm.Normal("start_spin", 0, 0.3)
    pm.Normal("angle_noise", 0, 0.02, dims="step")


def setup(env: Any, phi: Mapping[str, Any]) -> None:
    env.masspole, env.length = phi["pole_mass"], phi["half_length"]
    env.state = np.array([0.0, 0.0, phi["start_angle"], phi["start_spin"]])


def observe(obs: Observation, phi: Mapping[str, Any], step: int) -> Observation:
    obs[2] += phi["angle_noise"][step]
    return obs


def metrics(env: Any, obs: Observation, info: Mapping[str, Any]) -> dict[str, float]:
    return {"position": env.state[0], "angle": env.state[2]}


def linear(obs: Observation) -> int:
    """1 pushes the cart right, and 0 left."""
    position, speed, angle, spin = obs.tolist()
    return int(0.1 * position + 0.3 * speed + 3 * angle + 0.6 * spin > 0)


problem = bv.Problem(
    poles,
    bv.gym("CartPole-v1", max_steps=STEPS, setup=setup, observe=observe, metrics=metrics),
    # Exactly where the episode terminates. Unlike that flag, it tells how close a rollout came.
    failure=f"max(abs(angle)) > {12 * 2 * np.pi / 360} or max(abs(position)) > 2.4",
    units={
        "pole_mass": "kg",
        "half_length": "m",
        "start_angle": "rad",
        "start_spin": "rad/s",
        "angle_noise": "rad",
        "angle": "rad",
        "position": "m",
    },
)
policies = {"linear": linear}
