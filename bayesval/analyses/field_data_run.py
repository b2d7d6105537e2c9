"""Importance sampling that keeps a sum for each posterior draw, and goes where those are weak."""

import zlib
from collections.abc import Sequence

import numpy as np

from bayesval.analyses.campaign import Campaign
from bayesval.analyses.field_data_designs import Design, Shared, lineup
from bayesval.analyses.field_data_findings import ess_findings
from bayesval.estimators.interface import Outcomes, Sample
from bayesval.estimators.thinning import scaled, thinned
from bayesval.estimators.weighted import NOMINAL_SHARE, with_guards
from bayesval.stats import weights
from bayesval.stats.arrays import Floats
from bayesval.stats.findings import Finding, Severity
from bayesval.stats.mixture import Mixture
from bayesval.stats.per_draw import Tally, bound_for_any_draw, local_scatter

AMPLE_ESS = 200
WIDENING = 2.5
FAILURES_FOR_A_FIT = 1000


class Run:
    """All policies meet the same rollouts. Without a proposal these come from the environment."""

    def __init__(
        self, campaign: Campaign, policies: Sequence[str], design: Design, proposal: Mixture | None
    ) -> None:
        self.design, self.rng = design, campaign.rng(f"posterior {design.dim}")
        self.targets = [campaign.target(policy) for policy in policies]
        self.base = self.proposal = proposal
        self.tally = Tally(len(design.draws), len(policies))
        self.nominal = 0.0
        self._kept: list[list[Sample]] = [[] for _ in policies]
        self._products = np.zeros((len(policies), len(policies)))
        self._lineup = lineup(design)

    def simulate(self, count: int) -> tuple[list[Sample], list[Outcomes]]:
        """A batch for each policy, weighted for the mean of its risk over the draws."""
        source = with_guards(self.proposal) if self.proposal else Mixture.standard(self.design.dim)
        v = source.sample(count, self.rng)
        u, log_weights = self.design.place(v, self.tally.trials)
        log_weights += source.log_weights(v)
        outcomes = [target(u, "estimate") for target in self.targets]
        return [Sample.of(u, one, log_weights) for one in outcomes], outcomes

    def add(self, batches: Sequence[Sample]) -> None:
        """Count one batch for each policy, as `simulate` gave them."""
        u, plain = batches[0].u, np.exp(batches[0].log_weights)
        failed = np.column_stack([batch.failed for batch in batches])
        for rows, ratios in self.design.ratios(u, np.flatnonzero(failed.any(axis=1))):
            self.tally.add(ratios * plain[rows], failed[rows])
        self.tally.trials += len(u)
        self.nominal += len(u) * (NOMINAL_SHARE if self.proposal else 1)
        self._products += (failed.T * plain**2) @ failed
        for kept, batch in zip(self._kept, batches, strict=True):
            kept[:] = [thinned(Sample.concatenate([*kept, batch]), self.rng)]

    def sample(self, policy: int) -> Sample:
        return scaled(self._kept[policy][0], 1 / self.tally.trials)

    def refocus(self) -> None:
        """Give half of the next rollouts to the failures of the draws with the fewest."""
        ess, parts = self.tally.ess, []
        for policy, column in enumerate(ess.T):
            short = (column > 0) & (column < min(AMPLE_ESS, np.quantile(column, 0.9) / 2))
            if short.any() and self.design.dim:
                parts.append((1.0, self._cover(policy, short / np.maximum(column, 1))))
        base = self.base or Mixture.standard(self.design.dim)
        self.proposal = Mixture.blend([(len(parts), base), *parts]) if parts else self.base

    def _cover(self, policy: int, needs: Floats) -> Mixture:
        sample = self.sample(policy)
        failures = sample[sample.failed]
        rows, log_weights = weights.thin(failures.log_weights, FAILURES_FOR_A_FIT, self.rng)
        per_risk = needs / np.maximum(self.tally.risks[:, policy], 1e-300)
        worth = np.concatenate([per_risk @ r for _, r in self.design.ratios(failures.u, rows)])
        worth = worth * np.exp(log_weights) + 1e-300
        return Mixture.fit(failures.u[rows, : self.design.dim], worth / worth.sum(), self.rng)

    def errors(self) -> Floats:
        """What the rollouts leave unknown of each log risk, as (draws, policies)."""
        shared = isinstance(self.design, Shared)
        return self.tally.errors(self.tally.trials / (1 if shared else len(self.design.draws)))

    def posterior(self) -> Floats:
        """Draws of the risks, as (draws, policies). Each row is under one posterior draw."""
        tally, rows = self.tally, self._lineup
        # Two runs from one seed do not share their errors. If their draws did, a later comparison
        # would take the errors to cancel, and tell equal policies apart.
        rng = np.random.default_rng(zlib.crc32(tally.sums.tobytes()))
        errors = self.errors()[rows]
        if not isinstance(self.design, Shared):
            # These risks already scatter by their own errors. What they lack is the error of
            # taking the tails of that scatter from so few draws.
            scatter = np.maximum(errors, local_scatter(tally.risks))
            errors = scatter * np.sqrt(4 * self.design.chances @ self.design.chances)
        errors = errors * [self._allowance(policy) for policy in range(len(self.targets))]
        draws = tally.risks[rows] * np.exp(errors * self._paired_normals(rng))
        unseen = tally.unseen(rows, rng)
        draws += unseen if isinstance(self.design, Shared) else unseen * (draws == 0)
        for policy in np.flatnonzero(~tally.sums.any(axis=0)):
            draws[:, policy] = bound_for_any_draw(int(self.nominal), len(rows), rng)
        return np.minimum(draws, 1.0)

    def findings(self, policy: int) -> tuple[Finding, ...]:
        """What is wrong with the weights of a policy's failures, overall and draw by draw."""
        rows = self._lineup, policy
        return (
            *weights.weight_findings(self._failure_log_weights(policy)),
            *ess_findings(self.tally.risks[rows], self.tally.ess[rows]),
        )

    def _allowance(self, policy: int) -> float:
        """How far to widen the rollouts' errors. The spread between draws is not in doubt."""
        if not self.tally.sums[self._lineup, policy].any():
            return 1.0
        if any(one.severity is Severity.CRITICAL for one in self.findings(policy)):
            return WIDENING
        return weights.skew_allowance(self._failure_log_weights(policy))

    def _failure_log_weights(self, policy: int) -> Floats:
        sample = self.sample(policy)
        return sample.log_weights[sample.failed]

    def _paired_normals(self, rng: np.random.Generator) -> Floats:
        """Policies that fail in the same rollouts err in the same direction."""
        sums = self.design.chances @ self.tally.sums
        covariance = self._products - np.outer(sums, sums) / self.tally.trials
        sizes = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        correlation = (covariance / np.outer(sizes, sizes)).clip(-1, 1)
        np.fill_diagonal(correlation, 1)
        return rng.multivariate_normal(
            np.zeros(len(sums)), correlation, len(self._lineup), check_valid="ignore"
        )
