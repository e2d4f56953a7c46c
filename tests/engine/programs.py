"""Engine programs whose every value depends on every message."""

import numpy as np

from graphlab_spark.engine import Selections

OPERATIONS = ["add", "exchange", "select", "share", "total", "later", "drop", "flush", "keep inbox"]


def interpret(steps, rows):
    """A program of steps such as ("add", 0, 3), whose numbers pick among the values so far."""

    def program(engine):
        blocks, seen, late = engine.blocks, [], []
        values = [engine.map(lambda block: np.arange(rows) * (block + 2), engine.numbers())]
        inbox = None
        for operation, *picks in steps:
            a, b = (values[pick % len(values)] for pick in picks)
            if operation == "add":
                values.append(engine.map(lambda x, y: (3 * x + y) % 1009, a, b))
            elif operation in ("exchange", "keep inbox"):
                if inbox is None or operation == "exchange":
                    inbox = engine.exchange(lambda x: (x + to for to in range(blocks)), a)
                values.append(engine.map(mixed, inbox, b))
            elif operation == "select":
                routes = [slice(None), np.arange(0, rows, 2), np.arange(0)] * blocks
                routes = routes[picks[1] % 3 :][:blocks]
                values.append(engine.map(mixed, engine.exchange(Selections, a, routes), b))
            elif operation == "share":
                values.append(engine.share(a))
            elif operation == "total":
                seen.append(int(engine.total(engine.map(np.sum, a))))
                values.append(engine.map(np.add, b, seen[-1] % 7))
            elif operation == "later":
                engine.collect_later(engine.map(np.sum, a), late.append)
            elif operation == "drop" and len(values) > 1:
                del values[picks[0] % len(values)]
            elif operation == "flush":
                engine.flush()
            del a, b
        sums = engine.map(lambda *xs: [int(x @ np.arange(rows)) for x in xs], *values)
        return engine.collect(sums), seen, late

    return program


def mixed(inbox, own):
    for message in inbox:
        own = (own * 3 + np.resize(message, len(own))) % 1009
    return own


def counting(rounds, fail_at=None):
    def program(engine):
        state = engine.map(np.full, 50_000, engine.numbers())
        for done in range(rounds):
            if done == fail_at:
                raise RuntimeError("the driver dies")
            state = engine.map(lambda total: total // 2 + 1, engine.share(state))
            total = int(engine.total(engine.map(np.sum, state)))
        return total

    return program
