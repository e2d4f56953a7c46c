"""What the classifiers share: their input, priors, training samples, and their output."""
