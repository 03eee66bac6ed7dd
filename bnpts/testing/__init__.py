"""Checks that any model, and so any new module, can inherit."""

from bnpts.testing.joint import JointTestError, check_joint

__all__ = ["JointTestError", "check_joint"]
