"""Telling the user why a link failed, or why it is not the size of their own."""

from compiler_opt.builds import compare, linking, undefined
from compiler_opt.corpus import store
from compiler_opt.support import errors
from compiler_opt.toolchain import llvm, machines

_MESSAGE_LENGTH = 2000


class LinkError(errors.Error):
    """A link failed."""


class GivenLinkError(LinkError, errors.InputError):
    """The link that the user gave failed."""


def failure(
    error: errors.CommandError,
    target: store.Target,
    kind: linking.LinkKind,
    corpus: store.Corpus,
    clang: llvm.Clang,
) -> LinkError:
    """Returns a failed link's error, with the linker's own message and the cure."""
    if isinstance(error, undefined.NewlyUndefined):
        return LinkError(
            f"{target.name}: {error.reason}.\nUse the plugin route, which keeps such inlining, or "
            "define the symbol."
        )
    said = error.stderr.strip()[-_MESSAGE_LENGTH:] or error.reason
    if kind == "given":
        return GivenLinkError(f"--link_command failed: {said}\nMend the command.")
    if kind == "build":
        return LinkError(
            f"{target.name}: the build's own link failed: {said}\nCheck that the project builds "
            f"with {clang.path}. --artifact chooses other binaries, and --link_command another "
            "link."
        )
    triple = corpus.members[target][0].triple
    machines.require_lld(clang, triple)
    return LinkError(
        f"{target.name}: lld failed in the model link for {triple}: {said}\nGive the build "
        "folder, so that its own linker is used, or --link_command."
    )


def mismatches(comparison: compare.Comparison, corpus: store.Corpus) -> list[str]:
    """Says where a baseline is not the size of the file that the build made, and why."""
    lines = []
    for row in comparison.rows:
        could_be_built = row.baseline.kind == "build" and row.baseline.fit.fits
        link = corpus.links[row.target] if could_be_built else None
        if link and link.built_size and (more := row.baseline.sizes.linked - link.built_size):
            reason = "; ".join(link.departures) or (
                "it was built with a policy, or before a header or flag changed, or a step "
                "that is unknown to us alters it or its objects"
            )
            if link.built_size == row.policy.sizes.linked:
                reason = "that file has the policy's size, so it was built with the policy"
            lines.append(
                f"{row.target.name}: the heuristic's build here is {abs(more):,} bytes "
                f"{'larger' if more > 0 else 'smaller'} than {link.artifact.file}: {reason}."
            )
    return lines
