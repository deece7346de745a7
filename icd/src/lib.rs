//! The OpenCL API, as an installable client driver.
