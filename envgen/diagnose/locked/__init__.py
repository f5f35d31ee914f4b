"""`envgen verify`: whether a lock's files still exist, and whether they will load on the target."""

from envgen.diagnose.locked.verification import Verification, verify

__all__ = ["Verification", "verify"]
