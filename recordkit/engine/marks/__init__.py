"""Marks: what somebody has decided about single records and objects while looking at them."""
