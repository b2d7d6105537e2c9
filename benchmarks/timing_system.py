"""A battery pack under a fast charge, which serves only to be timed. It is also a study file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm

import bayesval as bv

MINUTES = 30


def conditions(ripples: int = 10, warmer: Any = 0.0) -> pm.Model:
    with pm.Model() as model:
        pm.Normal("ambient", 24 + warmer, 5)
        pm.LogNormal("resistance", 0, 0.12)
        pm.Beta("clogging", 2, 8)
        pm.Normal("ripple", 0, 0.03 * ripples**0.5, shape=ripples)
    return model


def charge(phi: Mapping[str, Any], policy: float, steps: int = MINUTES) -> dict[str, Any]:
    """Charge at the rate `policy`, and ease off as the cells pass 45 °C."""
    ripple = phi["ripple"].cumsum(axis=1) / phi["ripple"].shape[1]
    minutes, heat, stored, history = MINUTES / steps, phi["ambient"], 0.0, []
    for step in range(steps):
        current = policy * (1 + ripple[:, step * ripple.shape[1] // steps])
        current = current / (1 + 0.01 * np.logaddexp(0, heat - 45))
        cooling = 0.12 * (1 - 0.5 * phi["clogging"]) * (heat - phi["ambient"])
        heat = heat + minutes * (phi["resistance"] * current**2 - cooling)
        stored = stored + minutes * current / 60
        history.append(heat)
    return {"heat": np.transpose(history), "stored": stored}


problem = bv.Problem(conditions(), charge, failure="max(heat) > 60", vectorized=True)
policies = {"gentle": 1.25, "usual": 1.35, "rapid": 1.45}

metrics = {"max(heat)": "upper", "stored": "lower"}
focus = "usual"
over = {"ambient": (10.0, 55.0), "clogging": (0.0, 0.9)}
maximize = "max(heat)"
objectives = {"stored": "max", "p_fail": "min"}
