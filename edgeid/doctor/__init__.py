"""The checks of `edgeid doctor`."""
