"""Any jointed robot as a rig, from its maker's model: `new`, its fit, and `export`."""
