"""The base of every value that is kept in Firestore."""

from msgspec import Struct


class Stored(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A field that this release does not know fails the read, since a rewrite would drop it.

    A default is not stored, so changing one changes the meaning of existing documents. These
    values form no cycles, and thousands are decoded at once, so the garbage collector skips them.
    """
