"""The features that LLVM's ML inliner gives a model. Each is one int64."""

from typing import Literal

# LLVM's own features, which every route supplies; or those and the plugin's.
FeatureSet = Literal["llvm", "extended"]

SIGNATURE = "action"  # The function of a SavedModel that LLVM calls.
DECISION = "inlining_decision"
DEFAULT_DECISION = "inlining_default"
SOFT_FLOAT_GROWTH = "soft_float_growth"  # From the plugin, for the guard and not for a network.
CURRENT_LLVM = 22

# With a vocabulary, LLVM 22 and later add two IR2Vec vectors. We keep each of their numbers as a
# feature of its own, such as `callee_embedding.7`, in fixed point.
EMBEDDINGS = ("callee_embedding", "caller_embedding")
EMBEDDING_SCALE = 16
FIRST_LLVM_WITH_EMBEDDINGS = 22


# Positions differ between releases, so features are bound by name.
_NAMES = """
    sroa_savings sroa_losses load_elimination call_penalty call_argument_setup
    load_relative_intrinsic lowered_call_arg_setup indirect_call_penalty jump_table_penalty
    case_cluster_penalty switch_default_dest_penalty switch_penalty
    unsimplified_common_instructions num_loops dead_blocks simplified_instructions
    constant_args constant_offset_ptr_args callsite_cost cold_cc_penalty
    last_call_to_static_bonus is_multiple_blocks nested_inlines nested_inline_cost_estimate
    threshold
    callee_basic_block_count callsite_height node_count nr_ctant_params cost_estimate
    edge_count caller_users caller_conditionally_executed_blocks caller_basic_block_count
    callee_conditionally_executed_blocks callee_users is_callee_avail_external
    is_caller_avail_external
""".split()
_SINCE_19 = ("switch_default_dest_penalty", "is_callee_avail_external", "is_caller_avail_external")


def is_embedding(name: str) -> bool:
    """Returns whether a feature is one number of an IR2Vec vector."""
    return name.partition(".")[0] in EMBEDDINGS


def names(llvm: int = CURRENT_LLVM) -> tuple[str, ...]:
    """Returns the features of an LLVM release, in its order."""
    return tuple(name for name in _NAMES if llvm >= 19 or name not in _SINCE_19)
