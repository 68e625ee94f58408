"""The question tokeniser and its vocabulary."""
