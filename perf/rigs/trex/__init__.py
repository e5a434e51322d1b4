"""Loads a gateway with TRex. Only a run imports TRex's own library."""
