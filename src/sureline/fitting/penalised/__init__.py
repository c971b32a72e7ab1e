"""The recipe for a lasso, an elastic net or a tuned ridge."""
