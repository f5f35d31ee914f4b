"""`envgen doctor`: what will happen when an environment's packages are imported."""

from envgen.diagnose.environment.examination import Examination, examine

__all__ = ["Examination", "examine"]
