// Pipes, two sequences of one task, and a variable that lasts from one launch to the next.
// launch: Consumer 1 1
// launch: Producer 1 1
// expect: 285 330 0 10
#include <sycl/ext/intel/experimental/task_sequence.hpp>
#include <sycl/ext/intel/fpga_extensions.hpp>
#include <sycl/sycl.hpp>

namespace oneapi = sycl::ext::oneapi::experimental;

struct Pair {
    char small;
    long large;
};

using Pairs = sycl::ext::intel::pipe<class PairsId, Pair, 2>;
using Unused = sycl::ext::intel::pipe<class UnusedId, int>;
oneapi::device_global<int, decltype(oneapi::properties(oneapi::device_image_scope))> sent;

Pair product(Pair pair, int extra, long *zero) { return {0, (pair.small + extra) * pair.large + *zero}; }

void submit(sycl::queue queue, long *data) {
    queue.single_task<class Producer>([=] {
        for (int i = 0; i < data[10]; i++) {
            sent = sent + 1;
            Pairs::write({char(i), i});
        }
        if (data[10] < 0) Unused::write(0);
    });
    queue.single_task<class Consumer>([=] {
        sycl::ext::intel::experimental::task_sequence<product> squares, oblongs;
        long sums[2] = {};
        for (int i = 0; i < data[10]; i++) {
            Pair pair = Pairs::read();
            squares.async(pair, 0, data);
            oblongs.async(pair, 1, data);
            sums[0] += squares.get().large;
            sums[1] += oblongs.get().large;
        }
        bool arrived;
        Unused::read(arrived);
        data[0] = sums[0], data[1] = sums[1], data[2] = arrived, data[3] = sent;
    });
}
