"""The daemon: from sources, through the journal, to sinks."""
