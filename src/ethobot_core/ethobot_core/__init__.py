"""Code that all ethobot packages share: config, graph, guard, bags, studies and reports."""

__version__ = "0.1.0"
