"""Re-exports the IPOT solver from `corrkg_jax.transport`."""

from corrkg_jax.transport import Solution, ipot

__all__ = ["Solution", "ipot"]
