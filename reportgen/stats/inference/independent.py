"""Cases that were drawn one by one."""

import math

from reportgen.stats.inference import paired
from reportgen.stats.inference.estimate import Estimate, Span
from reportgen.stats.inference.sampling import Sampling
from reportgen.stats.inference.scatter import Scatter
from reportgen.stats.matrix.cells import Cells


class Independent(Sampling):
    def variance(self, scatter: Scatter | None) -> float | None:
        if scatter is None:
            return None
        if not scatter.sizes:
            return sum(scatter.sums) / scatter.divisor
        factors = [_small_sample_factor(size) for size in scatter.sizes]
        enough = any(factors) if scatter.bears_single_cases else all(factors)
        if not enough:
            return None
        corrected = [total * (factor or 1) for total, factor in zip(scatter.sums, factors, strict=True)]
        return math.fsum(corrected) / scatter.divisor

    def test_at_points(self, ours: Estimate, theirs: Estimate, span: Span, joint: Cells) -> paired.Tested:
        if ours.influence is None or theirs.influence is None:
            return paired.Tested()
        if ours.hit_rate and _weights_are_equal(joint):
            return paired.mcnemar(ours.hit_rate, joint, self.z)
        difference = ours.value - theirs.value
        variance = paired.variance_over_cells(difference, ours.influence, theirs.influence, joint)
        return paired.z_test(difference, variance, self.z, span, paired.PAIRED_INFLUENCE)


def _small_sample_factor(size: float) -> float | None:
    """n / (n − 1); None where a single case gives no variance."""
    if math.isinf(size):
        return 1.0
    return size / (size - 1) if size > 1 + 1e-9 else None


def _weights_are_equal(cells: Cells) -> bool:
    totals = cells.totals
    mass = float(totals.mass.sum())
    return math.isclose(float(totals.squares.sum()) * float(totals.cases.sum()), mass * mass, rel_tol=1e-10)
