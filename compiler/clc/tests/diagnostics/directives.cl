#define SIZE 4
#define SIZE  4
#define SIZE 8 //~ warning: the macro `SIZE` is redefined with another value
#pragma whatever it's unknown
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_acme_magic : enable //~ warning: this device lacks the extension `cl_acme_magic`
#error SIZE is odd //~ error: #error SIZE is odd
#definitely //~ error: unknown directive `#definitely`
#include "absent.h" //~ error: cannot find `absent.h`; name its directory with `-I`
