"""`sureline app`: the local page. It is a front door on `jobs` and `present`, with no statistics of its own.

A tab keeps its own choices, in its sessionStorage, and sends them with every request. The server keeps only the files
that it was handed, and a cache of fits. So a reload loses nothing, and two tabs share nothing.
"""
