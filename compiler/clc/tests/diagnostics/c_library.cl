#include <math.h> //~ error: cannot find `math.h`; OpenCL C has no C library
