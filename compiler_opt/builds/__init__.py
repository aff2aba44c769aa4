"""The one place that compiles, links and measures, on this machine or on a Dask cluster."""
