"""The learners of `sureline.textbook` at work: the replay, and the lessons of the page.

The replay runs a `learner` on the user's rows. Each of the six `lessons` is an `exercise`: a model to fit by hand, then
by the textbook's `programs`, then by the engine.
"""
