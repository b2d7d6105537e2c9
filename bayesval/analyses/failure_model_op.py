"""The simulator as a PyTensor operation."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from bayesval.analyses.campaign_faults import Faults
from bayesval.errors import SimulatorError
from bayesval.problem.problem import Problem
from bayesval.problem.space import Phi
from bayesval.rollouts.signature import Call
from bayesval.rollouts.simulation import Simulation
from bayesval.rollouts.streams import key_of, stream_of
from bayesval.stats.arrays import Floats

LARGEST_MARGIN = 1e100


class SimulatedMargin(Op):  # type: ignore[misc]
    """φ in, the rule's margin out. The noise is keyed by φ, so a chain's state keeps its value."""

    def __init__(self, problem: Problem, policy: object, seed: int, scales: Floats | None) -> None:
        # The problem itself is not kept, since samplers pickle this for their workers.
        call = Call.of(problem.simulate, policy)
        self.simulation = Simulation(call, seed, vectorized=problem.vectorized)
        self.names, self.rule = list(problem.space.variables), problem.required_rule()
        self.scales, self.tolerated = scales, problem.on_error == "failure"

    def make_node(self, *inputs: Any) -> Any:
        tensors = [pt.as_tensor(x, allow_xtensor_conversion=True) for x in inputs]
        return Apply(self, tensors, [pt.dscalar()])

    def perform(self, node: Any, inputs: list[Any], outputs: list[list[Any]]) -> None:
        phi = {name: np.asarray(x) for name, x in zip(self.names, inputs, strict=True)}
        try:
            margin = self._margin(phi)
        except SimulatorError:
            if not self.tolerated:
                raise
            margin = -np.inf
        outputs[0][0] = np.array(np.clip(margin, -LARGEST_MARGIN, LARGEST_MARGIN))

    def _margin(self, phi: Phi) -> float:
        batch = key_of(*(x.tobytes() for x in phi.values())) % 2**22
        rollout = self.simulation.replay(phi, stream_of(batch, 0))
        judgement = self.rule.judge(rollout.metrics)
        Faults(tolerated=False).meet(rollout, judgement.undefined, self.rule)
        return float(judgement.margins.overall(self.scales)[0])
