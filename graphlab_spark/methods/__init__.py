"""What methods of every kind share: base classes, edge weights, and searching along edges."""
