// Alignments, and initialisers that name ranges or go back. A failed check stores its line.
// run: global=1 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

typedef float4 __attribute__((aligned(4))) loose;
typedef struct { char c; } strict __attribute__((aligned(8)));
typedef struct { int a; loose b[2]; char c; } lowered;
typedef struct { char a; long b __attribute__((aligned(2))); } not_lowered;
typedef struct __attribute__((packed)) { char a; strict b; int c __attribute__((aligned(2))); } packed;
typedef struct { int x, y; } point;

constant point overridden[2] = {[0 ... 1] = {1, 2}, [0] = {3}};
constant struct { int count, items[]; } flexible = {2, {5, 6}};

kernel void layouts(global int *out, int one) {
    check(sizeof(lowered) == 40 && sizeof(not_lowered) == 16 && sizeof(packed) == 6);
    const int offset = __builtin_offsetof(lowered, b);
    char before[offset];
    check(sizeof before == 4);
    point again[2] = {[0 ... 1] = {one, 2}, [0] = {3}}, column[] = {[0 ... 3].x = one, 9};
    check(again[0].y == 0 && again[one].y == 2 && overridden[one - 1].y == 0 && overridden[one].y == 2);
    check(sizeof column == 32 && column[2].x == 1 && column[2].y == 0 && column[3].y == 9);
    int square[3][3] = {[1 ... 2][0 ... 1] = one};
    check(square[0][0] + square[1][2] + square[2][2] == 0 && square[1][0] + square[1][1] + square[2][1] == 3);
    check(flexible.items[one] == 6);
    out[1] = one;
}
