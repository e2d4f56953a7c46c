"""Trains skip-gram in one block, on walks that are made as they are needed."""

from typing import NamedTuple

import numpy as np

from graphlab_spark.embedding.skipgram.gradients import padded
from graphlab_spark.embedding.skipgram.training import TileTrainer, Training, record_losses
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array, aligned_zeros
from graphlab_spark.walks.batches import corpus_batches, token_count
from graphlab_spark.walks.corpus import TOKENS_PER_PIECE, Corpus

_TOKENS_PER_CALL = 4 * TOKENS_PER_PIECE


class _State(NamedTuple):
    trainer: TileTrainer
    seen: Array  # whether a node has been on a walk of two or more
    losses: Array  # passes × (loss, pairs)


def train(graph: BlockGraph, method: Training, start: Blocks[Array]) -> Blocks[Array]:
    """The vectors, with zeros for nodes that are in no pair."""
    engine, (corpus,) = graph.engine, corpus_batches(graph, method)
    state = engine.map(_begin, corpus, method, start)
    engine.forget(start)
    del start
    calls = -(-token_count(graph, method) // _TOKENS_PER_CALL)
    walks = engine.total(engine.map(len, corpus))
    for done in range(method.epochs * calls):
        state = engine.map(_advance, state, corpus, *divmod(done, calls), calls)
        engine.progress((done + 1) * walks / calls, method.epochs * walks, "walks")
    vectors, losses = engine.split(engine.map(_finish, state, method.dim), 2)
    record_losses(engine, losses)
    return vectors


def _begin(corpus: Corpus, method: Training, start: Array) -> _State:
    trainer = TileTrainer(method, _with_padding(start), _with_padding(start), corpus.frequencies())
    return _State(trainer, np.zeros(len(start), bool), np.zeros((method.epochs, 2)))


def _advance(state: _State, corpus: Corpus, epoch: int, call: int, calls: int) -> _State:
    """One of the `calls` that a pass is cut into, so that a checkpoint can fall between them."""
    trainer, pieces, epochs = state.trainer, corpus.spans(TOKENS_PER_PIECE), len(state.losses)
    for span in pieces[len(pieces) * call // calls : len(pieces) * (call + 1) // calls]:
        walks = corpus.read(span)
        before, after = ((epoch + at / len(corpus)) / epochs for at in (span.start, span.stop))
        trainer.train(walks, before, after)
        state.seen[walks.paired_tokens()] = True
    state.losses[epoch] += trainer.take_loss()
    return state


def _finish(state: _State, dim: int) -> tuple[Array, Array]:
    inputs = state.trainer.model.inputs
    inputs[~state.seen] = 0
    return np.ascontiguousarray(inputs[:, :dim]), state.losses


def _with_padding(vectors: Array) -> Array:
    """A copy that the kernels can train."""
    copy = aligned_zeros(len(vectors), padded(vectors.shape[1]))
    copy[:, : vectors.shape[1]] = vectors
    return copy
