"""Fitting, under the names of what is fitted: `curve.py` here fits `toolwear/models/curve.py`."""
