"""What the classifiers of Eq. 10 share: which blocks a class sees, and what each term weighs."""

import math
from collections.abc import Mapping, Sequence

from torch import Tensor

from action_mlp._util.errors import InputError
from action_mlp.core.encoded import Block


def require_weights(weights: Mapping[str, float] | None) -> None:
    """Refuse term weights that are negative or no numbers."""
    if weights is not None and not isinstance(weights, Mapping):
        raise InputError(f"weights must map the names of terms to numbers, got {weights!r}")
    for term, weight in (weights or {}).items():
        if not isinstance(weight, int | float) or not 0 <= weight < math.inf:
            raise InputError(f"the weight of {term} must be 0 or more, got {weight!r}")


def term_weight(weights: Mapping[str, float] | None, term: str) -> float:
    return (weights or {}).get(term, 1.0)


def blocks_in_use(blocks: Sequence[Block], weights: Mapping[str, float] | None) -> dict[int, Block]:
    """The blocks whose term is switched on, by position."""
    used = {i: block for i, block in enumerate(blocks) if term_weight(weights, block.term) > 0}
    if not used:
        terms = ", ".join(sorted({block.term for block in blocks}))
        raise InputError(f"every term has weight 0; the encoder gives: {terms}")
    return used


def terms_of_class(blocks: Mapping[int, Block], label: int) -> dict[str, list[int]]:
    """The positions of the blocks that a class may see, by term."""
    terms: dict[str, list[int]] = {}
    for i, block in blocks.items():
        if block.owner in (None, label):
            terms.setdefault(block.term, []).append(i)
    return terms


def viewers(block: Block) -> slice:
    """The classes that may see a block."""
    return slice(None) if block.owner is None else slice(block.owner, block.owner + 1)


def class_count(labels: Tensor) -> int:
    """How many classes ``labels`` holds: at least two."""
    count = int(labels.max()) + 1
    if count < 2:
        raise InputError("training needs clips of at least two classes")
    return count


def mean_of_filled(sizes: Tensor) -> float:
    """The mean of the sizes that are not zero, or 1.

    Were empty rows counted, a block that is nearly always empty would be scaled up until the few
    clips that fill it outweighed every other term.
    """
    filled = sizes[sizes > 0]
    return float(filled.mean()) if len(filled) else 1.0
