"""The parts of the decoder. `edgeid.imaging.decode` is the way in."""
