"""Findings: places where a confident prediction and the labels disagree, in a scan and across a drive."""
