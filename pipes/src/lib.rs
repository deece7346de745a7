//! The rings behind channels and pipes.
