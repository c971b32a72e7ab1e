"""The lessons of the page: six models to fit by hand, then by the textbook's learners, then by the engine."""
