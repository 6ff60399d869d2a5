"""Finding k groups: a mixture by expectation-maximisation, or the papers' objectives by reassignment."""
