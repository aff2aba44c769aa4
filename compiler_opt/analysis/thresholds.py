"""The size estimator's settings."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import gin

from compiler_opt.support import validation


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Estimator:
    """Sizes are in instructions. The defaults are those of Intel's IGC, and so on a GPU's scale.

    Attributes:
        level: "kernel" halves `subroutine_threshold`, and never trims or partitions.
        subroutine_threshold: Above this expanded size, subroutines are needed.
        selective_trimming: Functions to keep out of line in any case.
        control_kernel_total_size: Trim each root's expanded size.
        kernel_total_size_threshold: To below this.
        control_unit_size: Or else trim each root and stack call on its own.
        expanded_unit_size_threshold: To below this.
        tiny_size: Smaller functions are never trimmed.
        force_inline_external_functions: Never trim a function that another unit calls too.
        size_contribution: Rank functions by their size times their copies.
        skip_one_copy_size: With that, a smaller function of which there is one copy stays.
        leaf_collapsing: Inline small leaves first, and count them as part of their callers.
        loop_counts: Count a loop's blocks and calls once for each trip.
        max_unroll_count: But at most this often.
        profile_guided_trimming: Rank functions by their size and how cold they are.
        profile_tiny_size: `tiny_size` for that, and for leaf collapsing.
        use_frequency: If False, profile-guided trimming ranks by size alone.
        size_weight: The exponent of the size in that rank.
        frequency_weight: The exponent of the frequency.
        block_frequency_sampling: Find the cold cutoff from blocks, and otherwise from functions.
        cold_metric: By "normal" distribution of the logarithms, by "percentile", or by "mean".
        cold_parameter: The P of that metric.
        greedy_trimming: Trim whatever lowers a cost of size and calls, whatever the thresholds.
        partition_units: Split large units with stack calls.
        profile_guided_partitioning: But only at cold functions.
        unit_size_threshold: The size of a large unit.
        inline_implicit_arguments: Inline all that queries OpenCL's work item.
        inline_stack_calls_with_implicit_arguments: Even a stack call.
    """

    level: Literal["module", "kernel"] = "module"
    subroutine_threshold: validation.Count = 110_000
    selective_trimming: Sequence[str] = ()
    control_kernel_total_size: bool = True
    kernel_total_size_threshold: validation.Count = 50_000
    control_unit_size: bool = False
    expanded_unit_size_threshold: validation.Count = 50_000
    tiny_size: validation.Count = 200
    force_inline_external_functions: bool = False
    size_contribution: bool = False
    skip_one_copy_size: validation.Count = 3000
    leaf_collapsing: bool = False
    loop_counts: bool = False
    max_unroll_count: int = 16
    profile_guided_trimming: bool = False
    profile_tiny_size: validation.Count = 300
    use_frequency: bool = True
    size_weight: validation.Count = 3
    frequency_weight: validation.Count = 2
    block_frequency_sampling: bool = True
    cold_metric: Literal["normal", "percentile", "mean"] = "percentile"
    cold_parameter: validation.Count = 80
    greedy_trimming: bool = False
    partition_units: bool = False
    profile_guided_partitioning: bool = False
    unit_size_threshold: validation.Count = 3000
    inline_implicit_arguments: bool = True
    inline_stack_calls_with_implicit_arguments: bool = False

    @property
    def needs_frequencies(self) -> bool:
        """Whether an option that is on reads frequencies."""
        return (
            self.profile_guided_trimming or self.profile_guided_partitioning or self.greedy_trimming
        )
