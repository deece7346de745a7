// The source of object.aoco.
extern constant int offset;
int twice(int x);
kernel void k(global int *out) { *out = twice(20) + offset; }
