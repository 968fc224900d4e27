"""One way from the logs that people save to named signals in SI."""
