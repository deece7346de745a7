int odd(int n);
int even(int n) { return n == 0 || odd(n - 1); } //~ error: this call of `odd` is recursive, which OpenCL C forbids
int odd(int n) { return n != 0 && even(n - 1); }
