"""An in-memory engine that counts what a cluster would send."""

import pickle

import numpy as np

from graphlab_spark.engine import MemoryEngine


class CountingEngine(MemoryEngine):
    """`sent[b]` is the bytes that block b has sent to other blocks in exchanges."""

    def __init__(self, *args, **keywords):
        super().__init__(*args, **keywords)
        self.reset()

    def reset(self):
        self.sent = np.zeros(self.blocks, np.int64)
        self.exchanges = self.collects = self.collected = 0

    def exchange(self, send, *args):
        # By now `Selections` have become the rows that each block gets.
        inboxes = super().exchange(send, *args)
        self.exchanges += 1
        for receiver, inbox in enumerate(inboxes.inner):
            for sender, message in enumerate(inbox):
                if sender != receiver:
                    self.sent[sender] += message_bytes(message)
        return inboxes

    def collect(self, small):
        values = super().collect(small)
        self.collects += 1
        self.collected += sum(map(message_bytes, values))
        return values


def message_bytes(message):
    """Its size when pickled. Arrays are measured and not copied."""
    buffers = []
    head = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    return len(head) + sum(buffer.raw().nbytes for buffer in buffers)


def counted(graph):
    """Start counting on the engine of a graph from `support.block_graph`, and return the engine."""
    graph.engine.__class__ = CountingEngine
    graph.engine.reset()
    return graph.engine
