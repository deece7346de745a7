// Unoptimised code with debug information, as -fintelfpga makes it. The report names the user's lines.
// options: -O0 -gline-tables-only
// Each kernel waits for the other.
// launch: Left 1 1
// launch: Right 1 1
// fails: deadlock.cpp:16
// fails: Left
// fails: Leftward
#include <sycl/ext/intel/fpga_extensions.hpp>
#include <sycl/sycl.hpp>

using ToLeft = sycl::ext::intel::pipe<class Leftward, long>;
using ToRight = sycl::ext::intel::pipe<class Rightward, long>;

void submit(sycl::queue queue, long *data) {
    queue.single_task<class Left>([=] { ToRight::write(ToLeft::read() + *data); });
    queue.single_task<class Right>([=] { ToLeft::write(ToRight::read() + *data); });
}
