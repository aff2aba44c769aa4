"""What is said of an image that overflows its memory with clang's heuristic."""

from collections.abc import Iterator

from compiler_opt.builds import compare, regions

HEADER = ("Free bytes", "Length", "Heuristic", "Policy")


def _pairs(row: compare.Row) -> Iterator[tuple[regions.Region, regions.Region]]:
    after = {region.name: region for region in row.policy.fit.regions}
    return ((one, after[one.name]) for one in row.baseline.fit.regions if one.name in after)


def rows(comparison: compare.Comparison) -> list[tuple[str, ...]]:
    """Returns the cells below `HEADER`, for each region that such an image uses."""
    return [
        (f"{row.target.name}, {old.name}", f"{old.length:,}", _free(old), _free(new))
        for row in comparison.rows
        for old, new in _pairs(row)
        if old.used or new.used
    ]


def _free(region: regions.Region) -> str:
    return f"{region.free:,}" if region.free >= 0 else f"{-region.free:,} over"


def sentence(row: compare.Row) -> str:
    """Says whether the image fits with the policy, and by how many bytes."""
    parts = [
        f"{old.name} is {-old.free:,} bytes over with clang's heuristic, and "
        + (f"has {new.free:,} free" if new.free >= 0 else f"{-new.free:,} over")
        + " with the policy"
        for old, new in _pairs(row)
        if old.free < 0
    ]
    refusal = row.policy.fit.refusal
    parts += [f'the link says "{refusal}"'] * bool(refusal)
    verdict = "now fits" if row.policy.fit.fits else "does not fit"
    reasons = "; ".join(parts) or "it links with the policy, and not with clang's heuristic"
    return f"{row.target.name} {verdict}: {reasons}."


def headlines(comparison: compare.Comparison) -> list[str]:
    """Returns a `sentence` for each such image."""
    return [sentence(row) for row in comparison.rows if not row.baseline.fit.fits]
