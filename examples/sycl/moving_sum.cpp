// A pipeline of three kernels that sums the last four samples, checked against the host.
//
//     tandem run --as-intel -- icpx -fsycl -fintelfpga moving_sum.cpp -o moving_sum
//     tandem run --as-intel -- ./moving_sum
#include <iostream>
#include <sycl/ext/intel/fpga_extensions.hpp>
#include <sycl/sycl.hpp>

constexpr int kCount = 1 << 16;
constexpr int kWindow = 4;

using Samples = sycl::ext::intel::pipe<class SamplesId, int, 2>;
using Sums = sycl::ext::intel::pipe<class SumsId, int, 2>;

int main() {
    sycl::queue queue(sycl::ext::intel::fpga_emulator_selector_v);
    int *input = sycl::malloc_shared<int>(kCount, queue);
    int *output = sycl::malloc_shared<int>(kCount, queue);
    for (int i = 0; i < kCount; i++) input[i] = i * 37 % 101;

    queue.single_task<class Read>([=] {
        for (int i = 0; i < kCount; i++) Samples::write(input[i]);
    });
    queue.single_task<class Sum>([] {
        int window[kWindow] = {};
        for (int i = 0; i < kCount; i++) {
#pragma unroll
            for (int tap = kWindow - 1; tap > 0; tap--) window[tap] = window[tap - 1];
            window[0] = Samples::read();
            int sum = 0;
#pragma unroll
            for (int sample : window) sum += sample;
            Sums::write(sum);
        }
    });
    queue.single_task<class Write>([=] {
        for (int i = 0; i < kCount; i++) output[i] = Sums::read();
    });
    queue.wait();

    int wrong = 0;
    for (int i = 0, sum = 0; i < kCount; i++) {
        sum += input[i] - (i >= kWindow ? input[i - kWindow] : 0);
        wrong += output[i] != sum;
    }
    std::cout << wrong << " of " << kCount << " sums are wrong\n";
    sycl::free(input, queue);
    sycl::free(output, queue);
    return wrong != 0;
}
