"""The example's physics, against what can be worked out by hand."""

import numpy as np
import pytest

from bayesval.models.car_following import STEP, STEPS, Follower, drive, policies


def conditions(friction, aggression):
    friction, aggression = (grid.ravel() for grid in np.meshgrid(friction, aggression))
    quiet = {"sensor_noise": 0 * friction, "sensor_error": np.zeros((len(friction), STEPS))}
    return {"friction": friction, "aggression": aggression, **quiet}


def test_a_van_that_never_brakes_closes_the_gap_as_kinematics_says():
    class Asleep(Follower):
        def __call__(self, gap, opening_speed, speed):
            return 0 * gap

    metrics = drive(conditions([0.8], [0.4]), Asleep(headway=1, response=0))
    after_two_seconds_of_braking = metrics["gap"][0, round(4 / STEP) - 1]
    assert after_two_seconds_of_braking == pytest.approx(28 - 5 * 2**2 / 2)
    assert metrics["travel_time"][0] == pytest.approx((80 + 28) / 25)
    assert metrics["discomfort"][0] == 0


@pytest.mark.parametrize("name", policies)
def test_no_crash_is_left_for_after_the_last_step(name):
    gap = drive(conditions(np.linspace(0.25, 1.2, 20), np.linspace(0, 1, 9)), policies[name])["gap"]
    assert (gap[:, -1] > gap[:, -2]).all()
