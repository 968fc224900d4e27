"""The control step: from raw readings to PWM, in training and on the real car alike."""
