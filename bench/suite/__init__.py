"""Times flowrun beside its peers and the limits of the hardware."""
