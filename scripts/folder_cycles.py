"""Fails if folders that lie side by side include each other in a cycle, and names them.

Usage: python scripts/folder_cycles.py SOURCE...
"""

import re
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path


def includes_between_siblings(sources: list[Path]) -> dict[Path, set[Path]]:
    included: dict[Path, set[Path]] = defaultdict(set)
    for source in sources:
        for header in map(Path, re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE)):
            for own, other in zip(reversed(source.parents), reversed(header.parents), strict=False):
                if own != other:
                    included[own].add(other)
                    break
    return included


if __name__ == "__main__":
    try:
        TopologicalSorter(includes_between_siblings([Path(name) for name in sys.argv[1:]])).prepare()
    except CycleError as error:
        sys.exit("folders include each other in a cycle: " + " -> ".join(map(str, reversed(error.args[1]))))
