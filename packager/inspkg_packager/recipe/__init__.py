"""What a recipe says, how it is read, and the thresholds that go with it."""
