int counter; //~ error: a variable that outlives its kernel must be `constant`; `global` needs `-cl-std=CL2.0` or later
constant int unset; //~ error: a `constant` variable needs an initialiser
struct flags { int low : 1; }; //~ error: OpenCL C has no bit-fields
typedef struct { int list[COUNT]; int size; } queue; //~ error: `COUNT` is not declared
int size_of(queue *q) { return q->size; }
typedef enum { ONE = 1.5 } number; //~ error: expected an integer, found `double`
void (*callback)(void); //~ error: OpenCL C has no pointers to functions
void report(int count, ...); //~ error: OpenCL C has no variadic functions
channel int link; //~ error: this device has no channels; the FPGA emulator has
float scale(float x);
int scale(float x); //~ error: `scale` is declared again with other types
constant float factor = scale(2); //~ error: this initialiser must be known while compiling
constant int two[2] = {1, 2, 3}; //~ warning: this initialiser has too many values for `int[2]`
_Static_assert(sizeof(long) == 4, "a small long"); //~ error: static assertion failed: a small long

kernel int answer(void) { return 42; } //~ error: the kernel `answer` must return `void`
kernel void bare(int *p) {} //~ error: a kernel's pointer parameter must point to `global`, `constant` or `local` memory
__attribute__((reqd_work_group_size(4))) kernel void flat(void) {} //~ error: `reqd_work_group_size` takes 3 arguments
__attribute__((shiny)) void plain(void) {} //~ warning: the unknown attribute `shiny` is ignored

kernel void k(int n) {
    int varying[n]; //~ error: the length of an array must be known while compiling
    varying[0] = 1;
    local int shared = 0; //~ error: a `local` variable cannot have an initialiser
    struct { int count, items[]; } list = {1, {2}}; //~ error: a flexible array member of a private variable cannot be initialised
    float n; //~ error: `n` is declared twice
    real x = 1; //~ error: `real` is not a type
    x++;
}
