// Local memory, barriers, group functions, atomics, vectors and a table, on two groups of four.
// launch: Groups 8 4
// expect: 0 1 2 3 4 5 6 7 306 206 106 6 722 622 522 422 1 1 2 6 1 5 30 210 56 40 15 13 21 3 5 5
#include <sycl/sycl.hpp>

constexpr int kPrimes[] = {2, 3, 5, 7, 11, 13};

void submit(sycl::queue queue, long *data) {
    queue.parallel_for<class Groups>(sycl::nd_range<1>(8, 4), [=](sycl::nd_item<1> item) {
        auto group = item.get_group();
        auto &shared = *sycl::ext::oneapi::group_local_memory_for_overwrite<long[4]>(group);
        long id = item.get_global_id(0), local = item.get_local_id(0), own = data[id];
        shared[local] = own;
        sycl::group_barrier(group);
        data[8 + id] = 100 * shared[3 - local] + sycl::reduce_over_group(group, own, sycl::plus<>());
        data[16 + id] = sycl::exclusive_scan_over_group(group, own + 1, sycl::multiplies<>());
        using Counter = sycl::atomic_ref<long, sycl::memory_order::relaxed, sycl::memory_scope::device>;
        Counter(data[24]).fetch_add(4);
        Counter(data[25]).fetch_max(33 + own);
        if (id == 5) {
            sycl::float4 v = sycl::float4(3, 4, 0, 0) * float(own - 4);
            data[26] = sycl::dot(v, sycl::float4(v.y(), v.x(), 0, 0)) - 9;
            data[27] = kPrimes[own];
            data[28] = sycl::clamp(own * 10, 0l, 21l);
            data[29] = sycl::rint(sycl::log2(float(own + 3)));
            data[30] = sycl::rint(sycl::length(v));
            data[31] = own;
        }
    });
}
