"""The one-screen learners of `sureline.textbook`, and the replay that shows them at work."""
