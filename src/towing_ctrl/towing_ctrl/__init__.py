"""Ant-like collective towing, after Wilson, Buffin, Pratt and Berman (2018)."""
