// Integers of odd widths. Each result is a hash of many operations, and the expected ones are the host compiler's.
// options: -Xclang -fexperimental-max-bitint-width=4096
// launch: Integers 1 1
// expect: -5998378605306224879 -6250580412389383903 -407514681185388260 -766292354295667898
// expect: -3562897971641550494 7892122822448495450 -885994259908363450
#include <sycl/sycl.hpp>

template <int Bits> unsigned long mix(const long *seed) {
    using U = unsigned _BitInt(Bits);
    using S = _BitInt(Bits);
    U x = U(seed[9]);
    unsigned long hash = 0;
    for (long round = 0; round < seed[15]; round++) {
        U y = (U(0x9e3779b97f4a7c15ul * (round + 1)) << (round * 37 % Bits)) | U(2);
        x = x * y + (~x >> (round * 11 % Bits)) - U(S(y) >> (round * 5 % Bits));
        S divisor = S(y) == S(-1) ? S(1) : S(y);
        x ^= x / y + x % y + U(S(x) / divisor) - U(S(x) % divisor);
        hash = hash * 31 + (unsigned long)(x >> (Bits / 2)) + long(S(x)) + (x < y) + 2 * (S(x) <= S(y)) + 4 * (x == y);
        if constexpr (Bits <= 128) hash += long(double(S(x)) / 0x1p70) + (unsigned long)U(float(round) * 0.3f);
    }
    return hash;
}

void run(long *data) {
    long results[] = {long(mix<3>(data)),  long(mix<13>(data)),  long(mix<33>(data)),  long(mix<65>(data)),
                      long(mix<128>(data)), long(mix<200>(data)), long(mix<1000>(data))};
    for (int i = 0; i < 7; i++) data[i] = results[i];
}

void submit(sycl::queue queue, long *data) {
    queue.single_task<class Integers>([=] { run(data); });
}
