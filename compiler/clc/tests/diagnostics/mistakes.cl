// Habits from C, C++ and CUDA, and text pasted from documents.
struct point { int x, y; };
__global__ void launch(float *data) {} //~ error: `__global__` is not a type

kernel void k(global int *out) {
    int local = get_local_id(0); //~ error: `local` is a keyword, so it cannot be a name
    float half; //~ error: `half` is a keyword, so it cannot be a name
    __shared__ float tile[16]; //~ error: `__shared__` is not a type
    point origin; //~ error: `point` is not a type; write `struct point`
    float2 called = float2(1, 2); //~ error: `float2` is a type; write `(float2)(...)`
    float2 bare = (1, 2); //~ warning: the comma operator drops this value; write `(float2)(...)` for a vector
    out[0] = 2 − 1; //~ error: expected `;`, found `−` (U+2212)
    out[1] = 1;
    else out[1] = 2; //~ error: this `else` has no `if`
}
