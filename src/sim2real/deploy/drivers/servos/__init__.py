"""Bus servos on a USB adapter: their registers, packets and calibration, and finding them."""
