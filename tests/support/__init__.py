"""Fakes and harnesses. Every peer here is local: a pty, loopback or a private D-Bus."""
