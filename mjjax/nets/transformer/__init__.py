"""The Hangzhou report's Transformer.

Its parts reach Flax only through `nets.kit`, which an export replaces with numpy's or torch's.
"""
