"""The default classifier, which weighs many cheap signals."""
