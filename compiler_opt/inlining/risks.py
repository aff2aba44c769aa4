"""Kinds of call whose labels promise more than unseen code will give."""

from collections.abc import Callable
from typing import Any, Literal

# last-call: The last call of a static function. Keeping it wins only by chance, as when it spares
#     the caller a spill or an unwind rule, and can lose much in the same way.
# shared: A call of an inline function or template. The rest of a project may need its body too,
#     and a label has seen only a sample of the modules.
# foldable: A call of or in a standard template over pointers, such as `std::deque<T*>`. The linker
#     folds those of all types into one, but only if every module has built them alike.
Risk = Literal["last-call", "shared", "foldable"]

_LAST_CALL_COST = -5000  # LLVM's bonus takes 15,000 off the cost.


def find(risk: Risk, feature: Callable[[str], Any]) -> Any:
    """Returns which calls run a risk, given the values of each feature."""
    if risk == "last-call":
        return feature("cost_estimate") < _LAST_CALL_COST
    if risk == "shared":
        return feature("callee_is_linkonce") > 0
    callee, caller = (
        (feature(f"{one}_in_std") > 0)
        & (feature(f"{one}_signature_types") > 0)
        & (feature(f"{one}_value_types") == 0)
        for one in ("callee", "caller")
    )
    return callee | caller
