// run: global=9 out=int[9]{0}
// expect: out[0] == 16257, out[1] == 16386
typedef union { float whole; struct { uchar low, middle; ushort high; } parts; } word;
kernel void pun(global int *out) {
    word a = {.whole = get_global_id(0) + 1}, b = a;
    b.parts.low = get_global_id(0) + 1;
    out[get_global_id(0)] = (as_uint(b.whole) & 255) + b.parts.high;
}
