# The tests of capture.
