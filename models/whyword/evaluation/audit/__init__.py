"""Is a model equally right for the right reasons in every language? Result files are all that this needs."""

from whyword.evaluation.audit.compile import audit
from whyword.evaluation.audit.report import Audit, Group

__all__ = ["Audit", "Group", "audit"]
