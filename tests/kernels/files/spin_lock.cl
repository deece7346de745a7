// In one vector, the lane that holds the lock would wait for the lanes that wait for it.
// run: global=64 local=32 state=int[2]{0}
// expect: state[0] == 0, state[1] == 64
kernel void count(volatile global int *state) {
    while (atomic_cmpxchg(state, 0, 1) != 0) {}
    state[1]++;
    atomic_xchg(state, 0);
}
