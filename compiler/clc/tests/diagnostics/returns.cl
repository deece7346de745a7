int sign_of(int x) {
    if (x > 0) return 1;
    if (x < 0) return -1;
} //~ warning: `sign_of` can get here without returning a value

int either(int x) { if (x) return 1; else return 2; }
int endless(int x) { while (1) if (x--) return x; }
int covered(int x) { switch (x & 1) { case 0: return 2; case 1: return 3; } }
