"""The compiled block scanner: lines to rows of numbers and distinct strings."""
