"""ROOT trees."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import uproot

from rgsdist.events.layouts import from_awkward
from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.inputs import Location


class Tree:
    """A TTree as a `Source`."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree
        self._names = dict.fromkeys(tree.keys(full_paths=False))

    @property
    def entries(self) -> int:
        return int(self._tree.num_entries)

    def names(self) -> Collection[str]:
        return self._names

    def boundaries(self, names: Collection[str]) -> list[int]:
        offsets = [set(self._tree[name].entry_offsets) for name in names]
        return sorted({0, self.entries}.union(set.intersection(*offsets) if offsets else ()))

    def read(self, name: str, start: int, stop: int) -> Any:
        branch = self._tree[name]
        if start == stop:  # uproot would decompress a basket even for no entries
            form = branch.interpretation.awkward_form(branch.file)
            return from_awkward(name, form.length_zero_array())
        return from_awkward(name, branch.array(entry_start=start, entry_stop=stop))


@contextmanager
def open_tree(location: Location) -> Iterator[Tree]:
    # The dictionary form keeps uproot from reading a colon in the path as an object name.
    with uproot.open({location.path: None}, array_cache=None) as file:
        trees = file.keys(filter_classname=["TTree", "TNtuple", "TNtupleD"], cycle=False)
        name = location.tree
        if name is None and len(trees) != 1:
            raise InputError(f"it holds {len(trees)} trees. Set `tree`. {suggestion('', trees)}")
        if name is not None and name not in trees:
            raise InputError(f"tree: none is named {name!r}. {suggestion(name, trees)}")
        yield Tree(file[name or trees[0]])
