"""The vocabulary, tokenized examples, and the curriculum as a pure function."""
