// Control flow, calls, and the GNU and Clang forms. A failed check stores its line.
// run: global=1 out=int[2]{0} one=int{1}
// expect: out[0] == 0, out[1] == 1
#define check(...) if (!(__VA_ARGS__)) out[0] = __LINE__

typedef struct { int a[3]; float2 v; } record;
typedef float four __attribute__((ext_vector_type(4)));
#define larger(a, b) ({ typeof(a) x_ = (a), y_ = (b); x_ > y_ ? x_ : y_; })

static record bumped(record r) { r.a[1]++; return r; }
inline int count(int *calls, int result) { return ++*calls, result; }
int undefined(void);
__attribute__((overloadable)) int kind(int x) { return 1; }
__attribute__((overloadable)) int kind(float x) { return 2; }
__attribute__((overloadable)) int kind(global int *x) { return 3; }
__attribute__((overloadable)) int max(record r, int x) { return max(r.a[0], x); }

int classify(int x) {
    int sum = 0;
    switch (x) {
        int skipped = 9;
        case -1: sum += 1;
        case 2 ... 4: skipped = 2; sum += skipped; break;
        default: sum = 50;
        case 'a': do { sum += 4; case 7: sum += 8; } while (0);
    }
    return sum;
}

kernel void control(global int *out, int one) {
    check(classify(-one) == 3 && classify(3 * one) == 2 && classify(7 * one) == 8 && classify(one) == 62);
    int calls = 0, sum = 0, i = 0;
    check((count(&calls, 0) && count(&calls, 1)) + (count(&calls, 1) || count(&calls, 1)) == 1 && calls == 2);
    check((count(&calls, 7) ?: 3) == 7 && calls == 3 && sizeof count(&calls, 0) == 4 && calls == 3);
    if (one) goto inside;
    for (; i < 6; i++) {
        if (i == 2) continue;
        sum += 10;
    inside:
        sum += i;
    }
    check(sum == 53);
    if (sizeof(int) == 8) undefined();
    record r = {{1, 2, 3}}, s = one ? bumped(r) : r;
    check(r.a[1] == 2 && s.a[1] == 3 && bumped(bumped(s)).a[one] == 5);
    check(kind((char)one) == 1 && kind(1.0f) == 2 && kind(out) == 3 && max(r, 0) == 1 && larger(one, 4) == 4);
    check(_Generic((four)(1).xy, float2: 1, default: 0) && __builtin_bswap32(one) == 1 << 24);
    uchar small = 250;
    bool flag = 256 * one;
    small += 10 * one, flag++, sum *= 0.5f;
    check(small == 4 && flag == 1 && sum == 26 && -one < 1u == 0 && one << 33 == 2 && -7 * one % 4 == -3);
    int *p = r.a, *q = &one[p + 1];
    check(q - p == 2 && *q-- == 3 && *--q == 1 && p == q && !!p);
    _BitInt(5) narrow = 15 * one;
    unsigned _BitInt(12) wide[2] = {4000, 4000};
    narrow++, wide[one] += wide[0];
    check(narrow == -16 && wide[1] == 3904 && wide[0] * wide[0] == 1024 && narrow >> 40 == -1);
    out[1] = one;
}
