"""Sign-off: the state of each subject, and the decisions and files that go with it."""
