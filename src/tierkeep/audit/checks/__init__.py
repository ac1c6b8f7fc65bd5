"""Importing a module registers its checks. The packed engine has no folder to scan for them."""

from tierkeep.audit.checks import ages, contents, contradictions, files
from tierkeep.audit.model import CHECKS

__all__ = ["CHECKS", "ages", "contents", "contradictions", "files"]
