"""The table for a paper: what it holds, its digits, and its four file formats."""
