"""Pictures: the report's charts, and the papers' figures."""
