"""A van on adaptive cruise control follows a car that brakes without warning. Does it crash?

Both start at 90 km/h. After two seconds the lead brakes down to 18 km/h and then pulls away. The
van sees only a noisy range to the lead, its brakes lag, and it grips a little less than the car.

This is also a study file: copy it, change it, and run `bayesval run my_study.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pymc as pm
from numpy.typing import NDArray

import bayesval as bv

type Floats = NDArray[np.float64]

STEP, STEPS = 0.2, 60  # s; long enough to see the closest approach on the worst road
CRUISE, CRAWL = 25.0, 5.0  # m/s
BRAKES_AT = 2.0  # s
GRAVITY, ENGINE = 9.81, 2.0  # m/s²
VAN_GRIP = 0.9  # of the lead's
BRAKE_LAG = 0.3  # s
STANDSTILL_GAP = 3.0  # m
FINISH_LINE = 80.0  # m ahead of where the lead starts

with pm.Model(coords={"step": range(STEPS)}) as road:
    pm.LogNormal("sensor_noise", -1.4, 0.6)  # standard deviation of the measured range
    pm.Beta("aggression", 2, 5)  # the lead brakes at 3 m/s² (0) to 8 m/s² (1), grip allowing
    pm.TruncatedNormal("friction", 0.8, 0.11, lower=0.25)  # dry 0.8, wet 0.5, packed snow 0.25
    # Declared here, not drawn in `drive`, so that the search can steer it towards a crash.
    pm.Normal("sensor_error", dims="step")


@dataclass(frozen=True)
class Follower:
    """Keeps `headway` seconds behind the lead, and matches its speed with gain `response` (1/s)."""

    headway: float
    response: float

    def wanted_gap(self, speed: Floats) -> Floats:
        return STANDSTILL_GAP + self.headway * speed

    def __call__(self, gap: Floats, opening_speed: Floats, speed: Floats) -> Floats:
        return 0.25 * (gap - self.wanted_gap(speed)) + self.response * opening_speed


def drive(phi: Mapping[str, Floats], policy: Follower) -> dict[str, Floats]:
    """A batch of rollouts: every array has one row for each."""
    grip = GRAVITY * phi["friction"]
    lead_braking = np.minimum(3 + 5 * phi["aggression"], grip)
    crawls_at = BRAKES_AT + (CRUISE - CRAWL) / lead_braking
    range_errors = phi["sensor_noise"] * phi["sensor_error"].T

    speed = np.full_like(grip, CRUISE)
    acceleration, seen_opening, travel_time = np.zeros((3, len(grip)))
    gap = seen_gap = policy.wanted_gap(speed)
    to_go = FINISH_LINE + gap
    gaps, speeds, accelerations = np.empty((3, STEPS, len(grip)))

    for step in range(STEPS):
        # An alpha-beta filter turns the noisy range into a gap and its rate of change.
        predicted = seen_gap + STEP * seen_opening
        surprise = gap + range_errors[step] - predicted
        seen_gap, seen_opening = predicted + 0.6 * surprise, seen_opening + 0.25 * surprise / STEP

        demand = np.clip(policy(seen_gap, seen_opening, speed), -VAN_GRIP * grip, ENGINE)
        acceleration += (1 - np.exp(-STEP / BRAKE_LAG)) * (demand - acceleration)
        acceleration = np.maximum(acceleration, -speed / STEP)  # brakes do not reverse the van
        mean_speed = speed + STEP * acceleration / 2
        speed = speed + STEP * acceleration

        time = (step + 0.5) * STEP
        slowing = CRUISE - lead_braking * max(time - BRAKES_AT, 0)
        lead_speed = np.maximum(slowing, CRAWL + ENGINE * np.maximum(time - crawls_at, 0))
        gap = gap + STEP * (lead_speed - mean_speed)

        travel_time += np.clip(to_go / np.maximum(mean_speed, 1e-9), 0, STEP)
        to_go = to_go - STEP * mean_speed
        gaps[step], speeds[step], accelerations[step] = gap, speed, acceleration

    jerk = np.diff(accelerations, axis=0) / STEP
    reward = speeds / CRUISE - 0.02 * accelerations**2 - 10 * (gaps <= 0)
    return {
        "gap": gaps.T,
        "speed": speeds.T,
        "reward": reward.T,
        "travel_time": travel_time + np.maximum(to_go, 0) / CRAWL,  # any rest at a crawl
        "discomfort": np.sqrt(np.mean(jerk**2, axis=0)),
    }


problem = bv.Problem(
    road,
    drive,
    failure="min(gap) <= 0",
    vectorized=True,
    units={
        "sensor_noise": "m",
        "gap": "m",
        "speed": "m/s",
        "travel_time": "s",
        "discomfort": "m/s³",
    },
)
policies = {
    "cautious": Follower(headway=1.2, response=0.8),
    "balanced": Follower(headway=1.0, response=1.3),
    "aggressive": Follower(headway=0.9, response=0.9),
}

# Everything below is optional. Each name is the argument of the Python call that it goes to.
title = "Adaptive cruise control behind a braking car"
limit = 1e-4  # crashes per braking event, for the verdicts
random_seed = 1

# Nominal performance, and which tail of each metric is the bad one.
metrics = {
    "min(gap)": "lower",
    "discounted(reward, 0.98)": "lower",
    "travel_time": "upper",
    "discomfort": "upper",
}

focus = "balanced"  # the policy whose envelope and worst case to find
over = {"friction": (0.25, 1.0), "sensor_noise": (0.02, 2.0)}
minimize = "min(gap)"
within = {"friction": (0.4, 1.0), "sensor_noise": (0.05, 1.0), "aggression": (0.0, 1.0)}

objectives = {"travel_time": "min", "discomfort": "min", "p_fail": "min"}
