"""The process and the machine: errors, progress, hardware, and the identity of the code that runs."""
