// The source of library.aoclib.
constant int offset = 2;
int twice(int x) { return add_sat(x, x); }
