// launch: Check 16 4
// fails: assertion.cpp:8: assertion `data[item.get_global_id(0)] != 13` failed
#include <cassert>
#include <sycl/sycl.hpp>

void submit(sycl::queue queue, long *data) {
    queue.parallel_for<class Check>(sycl::nd_range<1>(16, 4), [=](sycl::nd_item<1> item) {
        assert(data[item.get_global_id(0)] != 13);
    });
}
