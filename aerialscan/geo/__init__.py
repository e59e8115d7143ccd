"""CRSs, true metres, pixel grids, vector files and matching. It knows nothing of imagery or networks."""
