"""Figures, as functions of the result tables. Each is a `Chart` or a `RowChart`, which a template
turns into SVG: a plotting library would take longer to draw them than a small study takes to fit.
"""
