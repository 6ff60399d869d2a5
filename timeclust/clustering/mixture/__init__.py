"""The default model: a mixture of multinomials, fitted by expectation-maximisation."""
