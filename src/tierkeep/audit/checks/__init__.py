"""The checks. A module registers its own, and is named here: the packed engine has no folders."""

from tierkeep.audit.checks import ages, contents, files, rules
from tierkeep.audit.model import CHECKS

__all__ = ["CHECKS", "ages", "contents", "files", "rules"]
