"""Combine the results of a plan's tasks exactly once, and commit them."""

from collections.abc import Iterator

from rgsdist.model.errors import RunError
from rgsdist.store.ledger import Entry, Ledger
from rgsdist.tasks.plan import Arrays, Plan, Span, halves


class Fold:
    """Finished subtrees that do not overlap. Two siblings merge as soon as both are there.

    Committed results leave memory. Without a ledger, all stay in it.
    """

    def __init__(self, plan: Plan, ledger: Ledger | None) -> None:
        self.plan = plan
        self._ledger = ledger
        self._fresh: dict[Span, Arrays] = {}
        self._committed: dict[Span, Entry] = {}
        self._superseded: list[Entry] = []
        self.done = self.events_done = self.uncommitted_bytes = 0
        if ledger:
            self._recover(ledger)

    def _recover(self, ledger: Ledger) -> None:
        # Widest first: a crash may have left an entry beside the ones that it replaced.
        for entry in sorted(ledger.entries(), key=lambda entry: entry.start - entry.stop):
            span = Span(*entry[:3])
            belongs = span.group < len(self.plan.groups) and entry.key == self.plan.key(span)
            if belongs and not self.covers(span) and ledger.read(entry) is not None:
                self._committed[span] = entry
                self._tally(span, +1)
            else:
                self._superseded.append(entry)
        for span in list(self._committed):
            self._merge_upwards(span)

    def _holds(self, span: Span) -> bool:
        return span in self._fresh or span in self._committed

    def covers(self, span: Span) -> bool:
        return self._holds(span) or any(map(self._holds, self.plan.ancestors(span)))

    @property
    def finished(self) -> list[Span]:
        return [*self._fresh, *self._committed]

    def missing(self) -> Iterator[Span]:
        """The largest subtrees in which nothing is finished."""
        begun = {above for span in self.finished for above in self.plan.ancestors(span)}
        waiting = [self.plan.whole(group) for group in reversed(range(len(self.plan.groups)))]
        while waiting:
            span = waiting.pop()
            if span in begun:
                waiting += reversed(halves(span))
            elif not self._holds(span):
                yield span

    def add(self, span: Span, result: Arrays) -> list[Span]:
        """Take in a result, unless it has been counted already.

        Gives the finished spans that turned out to be damaged, and so are missing again.
        """
        if self.covers(span):
            return []
        for inner in self._inside(span):
            self._tally(inner, -1)
            self._release(inner)
        self._keep(span, result)
        self._tally(span, +1)
        return self._merge_upwards(span)

    def _inside(self, span: Span) -> list[Span]:
        if self._holds(span):
            return [span]
        return [] if span.size == 1 else [s for half in halves(span) for s in self._inside(half)]

    def _merge_upwards(self, span: Span) -> list[Span]:
        for parent in reversed(list(self.plan.ancestors(span))):
            left, right = halves(parent)
            if not (self._holds(left) and self._holds(right)):
                break
            parts = {half: part for half in (left, right) if (part := self.peek(half)) is not None}
            if damaged := [half for half in (left, right) if half not in parts]:
                for half in damaged:
                    self._tally(half, -1)
                    self._release(half)
                return damaged
            merged = self.plan.combine(parts[left], parts[right])
            self._release(left)
            self._release(right)
            self._keep(parent, merged)
        return []

    def _tally(self, span: Span, sign: int) -> None:
        self.done += sign * span.size
        self.events_done += sign * sum(task.events for task in self.plan.tasks(span))

    def _keep(self, span: Span, result: Arrays) -> None:
        self._fresh[span] = result
        self.uncommitted_bytes += sum(array.nbytes for array in result.values())

    def _release(self, span: Span) -> None:
        if span in self._committed:
            self._superseded.append(self._committed.pop(span))
        else:
            self.uncommitted_bytes -= sum(array.nbytes for array in self._fresh.pop(span).values())

    def commit(self) -> None:
        """Write the new results, and only then remove the entries that they include."""
        if self._ledger is None:
            return
        for span in list(self._fresh):
            entry = Entry(*span, self.plan.key(span))
            self._ledger.write(entry, self._fresh[span])
            self._release(span)
            self._committed[span] = entry
        for entry in set(self._superseded) - set(self._committed.values()):
            self._ledger.remove(entry)
        self._superseded.clear()

    def peek(self, span: Span) -> Arrays | None:
        """The result of a finished subtree; None if its file is damaged."""
        if span in self._fresh:
            return self._fresh[span]
        assert self._ledger
        return self._ledger.read(self._committed[span])

    def read(self, span: Span) -> Arrays:
        if (result := self.peek(span)) is None:
            raise RunError("some saved work was damaged during the run. Run again to recount it.")
        return result

    def results(self) -> Iterator[Arrays]:
        """The result of each group in turn, once all tasks are done."""
        return (self.read(self.plan.whole(group)) for group in range(len(self.plan.groups)))
