"""The facts of the links that the CMake module describes, before anything has been built.

Its file has a paragraph for each link. A line starts with `directory`, `word` or `object`, and a
tab. An object's path ends in its source's name and one more suffix; a tab and its archive follow.
"""

import collections
import dataclasses
import glob
from pathlib import Path, PurePosixPath

from compiler_opt.builds import link_facts
from compiler_opt.policy import model, policy_file
from compiler_opt.project import link_effects
from compiler_opt.support import console, storage


def policy_for(description: Path, policy: model.Policy) -> Path | None:
    """Writes the policy with the facts that it lacks, if there are any, and returns that file.

    The scripts that were read are listed beside `description`, for CMake to watch.
    """
    facts = policy.link
    scripts: dict[str, None] = {}
    for (directory, *command), objects in _links(description).items():
        effects = link_effects.Effects(command, Path(directory))
        scripts |= dict.fromkeys(effects.scripts)
        placed = {
            glob.escape(PurePosixPath(o).stem) for o, lib in objects if effects.places(o, lib)
        }
        new = sorted(placed.difference(policy.link.placed_files))
        if effects.missing and not policy.link.not_redirected:
            console.note(
                f"Warning: the link reads {effects.missing[0]}, which does not exist yet, so all "
                "code is left to clang. Build, run `compiler-opt tune` on the build folder, and "
                "give its result as POLICY. Or write that file while CMake configures."
            )
            new = ["*"]
        more = link_facts.of_files(new)
        facts = facts.restricted_by(link_facts.of_options(effects)).restricted_by(more)
        if effects.is_open and not effects.missing:
            facts = dataclasses.replace(facts, not_redirected="")
    storage.write(description.with_suffix(".scripts"), "".join(f"{path}\n" for path in scripts))
    if facts == policy.link:
        return None
    policy_file.save(
        path := description.with_suffix(".json"), dataclasses.replace(policy, link=facts)
    )
    return path


def _links(description: Path) -> dict[tuple[str, ...], set[tuple[str, str]]]:
    """Returns the objects of each link, by its directory and its words."""
    links: dict[tuple[str, ...], set[tuple[str, str]]] = collections.defaultdict(set)
    for paragraph in storage.decode(description, storage.read_bytes(description)).split("\n\n"):
        command, objects = [], set()
        for kind, _, value in (line.partition("\t") for line in paragraph.splitlines()):
            if kind == "object":
                path, _, archive = value.partition("\t")
                objects.add((path, archive))
            else:
                command.append(value)
        if command:
            links[tuple(command)] |= objects
    return links
