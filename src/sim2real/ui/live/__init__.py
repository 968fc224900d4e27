"""The live page of `viewer:=web`. It runs in a process of its own, beside the graph."""
