//! The CPU device: work-groups in parallel, as vector code.
