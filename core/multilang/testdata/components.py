"""Ordinary pystorm components. The first argument names the one to run."""

import sys
from typing import Any

from pystorm import BatchingBolt, Bolt, ReliableSpout, Spout, Tuple


class Numbers(Spout):
    """Emits three numbers, with ids that a float could not hold."""

    def initialize(self, storm_conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.left = [3, 2, 1]

    def activate(self) -> None:
        self.report_metric("activate", self.topology_name)

    def deactivate(self) -> None:
        self.report_metric("deactivate", self.component_name)

    def next_tuple(self) -> None:
        if self.left:
            n = self.left.pop()
            self.report_metric("tasks", self.emit([n], tup_id=2**63 + n, need_task_ids=True))

    def ack(self, tup_id: int) -> None:
        self.report_metric("ack", tup_id - 2**63)


class Retrying(ReliableSpout):
    """Leaves replays to pystorm, which gives up after max_fails."""

    max_fails = 2

    def initialize(self, storm_conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.left = ["good", "bad"]

    def next_tuple(self) -> None:
        if self.left:
            self.emit([self.left.pop()], tup_id=len(self.left))

    def ack(self, tup_id: int) -> None:
        super().ack(tup_id)
        self.report_metric("unacked", len(self.unacked_tuples))


class Echo(Bolt):
    """Passes on the field named a."""

    def process(self, tup: Tuple) -> None:
        if tup.values.a == "raise":
            raise ValueError("out of cheese")
        if not self.emit([tup.values.a], need_task_ids=True):
            raise ValueError("the tuple went nowhere")


class Forgiving(Echo):
    """Goes on after an exception."""

    exit_on_exception = False


class Sizes(BatchingBolt):
    """Emits the size of each batch."""

    def process_batch(self, key: None, tups: list[Tuple]) -> None:
        self.emit([len(tups)])


if __name__ == "__main__":
    globals()[sys.argv[1]]().run()
