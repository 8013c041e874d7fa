"""Files on disk: HDF5, CSV, atomic writes, and where a run keeps them."""
