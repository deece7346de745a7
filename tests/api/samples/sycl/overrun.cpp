// options: -g
// launch: Overrun 1 1
// fails: overrun.cpp:11: store out of bounds: work-item 0 of kernel
// fails: writes 8 bytes at offset 64 of private variable `cells`, which has 64 bytes
// expect: 0 1
#include <sycl/sycl.hpp>

void submit(sycl::queue queue, long *data) {
    queue.single_task<class Overrun>([=] {
        long cells[8] = {};
        cells[data[8]] = 5;
        data[0] = cells[data[1]] + 9;
    });
}
