"""Checks that any model, and so any new module, can inherit."""

from bnpts.testing.device import check_device
from bnpts.testing.inherited import check_model
from bnpts.testing.joint import JointTestError, check_joint

__all__ = ["JointTestError", "check_device", "check_joint", "check_model"]
