// What a faulty declaration was to declare draws no further errors, but other mistakes still do.
typedef float wide __attribute__((ext_vector_type(32))); //~ error: a vector has up to 16 elements, not 32
wide widen(float x);
real scale(real x) { return 2 * x; } //~ error: `real` is not a type

kernel void k(global float *out) {
    wide all = widen(1), *pointer = &all;
    vec3 a, b; //~ error: `vec3` is not a type
    out[get_global_id(0)] = scale(a.x + b.x) + pointer->x;
    out[get_global_id()] = true; //~ error: `get_global_id` takes 1 argument, not 0
    asm("nop"); //~ error: inline assembly is not supported
}
