// Layout and initialisers, while compiling and while running. A failed check stores its line.
// run: global=1 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

typedef struct { char c; int3 v; short s[2]; } padded;
typedef struct __attribute__((packed)) { char c; long l; } packed;
typedef struct { int kind; union { float f; struct { short low, high; }; }; } tagged;
typedef struct { char c; int i __attribute__((aligned(32))); } spread;
#pragma pack(push, 2)
typedef struct { char c; long l; } tight;
#pragma pack(pop)
typedef struct { char c; long l; } loose;
enum colour { RED = -1, GREEN, BLUE = GREEN + 5, };

constant int length = 2 + sizeof(packed) / 9;
constant int grid[][length] = {1, 2, 3, {4}, [3] = {[1] = 8}, 9};
constant char words[][4] = {"one", "four", {'x'}};
constant char *constant names[] = {"zero", &words[1][2]};
constant float4 corners[] = {(float4)(1.5f), (float4)((float2)(1, 2), -3, M_PI_F), {7}};
constant tagged first = {.high = 2, .kind = BLUE};
constant padded table[2] = {[1] = {'a', (int3)(1, 2, 3), 4, 5}};

kernel void initializers(global int *out, int one) {
    check(sizeof(padded) == 48 && sizeof(packed) == 9 && sizeof(spread) == 64 && _Alignof(double3) == 32);
    check(sizeof(tight) == 10 && sizeof(loose) == 16);
    check(__builtin_offsetof(padded, s[1]) == 34 && (size_t)&((tagged *)0)->high == 6 && vec_step(int3) == 4);
    check(sizeof grid == 60 && grid[one][0] == 4 && grid[one][1] == 0 && grid[3][one] == 8 && grid[4][one - 1] == 9);
    check(words[one][3] == 'r' && words[2][one] == 0 && *names[one] == 'u' && names[one - 1][4] == 0);
    check(corners[one].y == 2 && corners[one].w == M_PI_F && corners[one - 1].z == 1.5f && corners[2 * one].y == 0);
    check(first.kind == 5 && first.low == 0 && first.high == 2 && table[one].s[1] == 5 && table[one].v.z == 3);
    int ranged[8] = {[2 ... 4] = one, 6, [3] = 0};
    check(ranged[one] == 0 && ranged[2] == 1 && ranged[3] == 0 && ranged[4] == 1 && ranged[5] == 6);
    padded copies[] = {table[one], {.s = {one}}};
    check(copies[0].c == 'a' && copies[one].s[0] == 1 && copies[one].v.x == 0);
    char name[8] = "ab" "\x41\101";
    check(name[one] == 'b' && name[2] == 'A' && name[3] == 'A' && name[7 * one] == 0);
    uchar large[40] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
                       27, 28, 29, 30, 31, 32, 33, 34};
    large[one]++;
    check(large[1] == 3 && large[33 * one] == 34 && large[39 * one] == 0);
    tagged pair = {.low = 1, .high = 2};
    pair = (tagged){.low = pair.high, .high = pair.low};
    check(pair.low == 2 && pair.high == 1 && (int[]){5, 6, 7}[one] == 6);
    check(0x1.8p-149f == 0x1p-148f && 0x1.000001p0f == 1 && 0x1.0000010000000001p0f > 1 && 0x.8p-1073 > 0);
    check(sizeof(0xffffffff) == 4 && sizeof(4294967295) == 8 && 010 == 8 && '\377' == -1);
    out[1] = one;
}
