"""The three trainers that turn walks into vectors. `training` has their options.

--trainer skipgram    `one_block`, or over several blocks `sharded` with `model_rows`. Both
                      begin from `start`, and train with the kernels of `tiles` and `gradients`.
--trainer factorize   `cooccurrence`, which counts the `pairs` on the walks
--trainer gensim      `with_gensim`
"""
